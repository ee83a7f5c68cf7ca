# The planner needs none of CUDA's headers, so the module and the tests' shim share one build of it.
file(GLOB planner_sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_cuda_planner OBJECT ${planner_sources})
target_link_libraries(ingot_cuda_planner PUBLIC ingot_ops)
set_target_properties(ingot_cuda_planner PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# ingot_cuda_module(NAME source...): the planner, over one build of nvidia/ and kernels/.
function(ingot_cuda_module name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE ingot_cuda_planner)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ingot_cuda LINK_DEPENDS ${exports})
endfunction()

option(INGOT_CUDA "Build the CUDA module, if there is an nvcc that accepts the C++ compiler" ON)
if(NOT INGOT_CUDA OR INGOT_SANITIZE)
  return()
endif()
include(CheckLanguage)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "sm_80, sm_90, and PTX for later devices")
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

file(GLOB device_sources CONFIGURE_DEPENDS nvidia/*.cpp kernels/*.cu)
ingot_cuda_module(ingot_cuda ${device_sources})
target_link_libraries(ingot_cuda PRIVATE CUDA::cudart_static CUDA::cublasLt)
set_target_properties(ingot_cuda PROPERTIES
  CUDA_STANDARD 20
  CUDA_VISIBILITY_PRESET hidden
  EXPORT_COMPILE_COMMANDS OFF) # clang-tidy reads these sources through the shim
# With warnings as errors, the build fails if a kernel of the transformer layers spills registers.
file(GLOB hot_kernels kernels/attention*.cu kernels/*rows.cu)
set_source_files_properties(${hot_kernels} PROPERTIES COMPILE_OPTIONS -Xptxas=--warn-on-spills)
