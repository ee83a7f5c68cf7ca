# The backend's own sources, compiled for the host against the shim.
set(backend ${PROJECT_SOURCE_DIR}/ops/cuda)
file(GLOB kernels CONFIGURE_DEPENDS ${backend}/kernels/*.cu)
file(GLOB sources CONFIGURE_DEPENDS ${backend}/nvidia/*.cpp shim/*.cpp)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(ingot_cuda_on_host OBJECT ${kernels} ${sources})
target_include_directories(ingot_cuda_on_host PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE shim)
target_compile_options(ingot_cuda_on_host PRIVATE -fno-strict-aliasing -Wno-unknown-pragmas)
# A device faults on a misaligned vector, where the host might not.
set_source_files_properties(${kernels} PROPERTIES
  COMPILE_OPTIONS "-O1;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")

# test_models.py has run-model load this one in place of the real module.
ingot_cuda_module(ingot_cuda_shim $<TARGET_OBJECTS:ingot_cuda_on_host>)
set_target_properties(ingot_cuda_shim PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# What any device must pass, whether real or the shim.
add_library(ingot_cuda_checks OBJECT case_list_test.cpp kernels_test.cpp)
target_compile_options(ingot_cuda_checks PRIVATE -O1)
target_link_libraries(ingot_cuda_checks PUBLIC ingot_backend_cases GTest::gmock)

ingot_test(cuda_shim_test SOURCES machine_test.cpp
  LINK ingot_cuda_checks ingot_cuda_on_host ingot_cuda_planner)

if(TARGET ingot_cuda)
  ingot_test(cuda_device_test SOURCES device_test.cpp LINK ingot_cuda_checks ingot_cuda)
  # A linker with a sysroot of its own does not find the module's cuBLASLt.
  target_link_options(cuda_device_test PRIVATE LINKER:--allow-shlib-undefined)
endif()
