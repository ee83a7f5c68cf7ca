# The target ingot_python leaves an importable package in BUILD/python/ingot.
# Python_EXECUTABLE chooses the interpreter. From 3.12 on, the extension uses the stable ABI.
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib/python3*/site-packages/nanobind/cmake
  OUTPUT_VARIABLE patterns)
file(GLOB nanobind_folders ${patterns} ${Python_SITELIB}/nanobind/cmake)
find_package(nanobind 2.12 REQUIRED CONFIG HINTS ${nanobind_folders})

set(package ${PROJECT_BINARY_DIR}/python/ingot)
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
# Its own domain, so that it shares nothing with other extensions that use nanobind.
nanobind_add_module(ingot_python_core STABLE_ABI PROTECT_STACK NB_SUPPRESS_WARNINGS NB_DOMAIN ingot
  ${sources})
target_link_libraries(ingot_python_core PRIVATE ingot::ingot)
# Most of the compile time is in nanobind's headers, so the sources are compiled as one.
set_target_properties(ingot_python_core PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH_USE_ORIGIN ON UNITY_BUILD ON)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES
      EXPORT_COMPILE_COMMANDS OFF COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endforeach()

file(GLOB files CONFIGURE_DEPENDS ingot/*.py ingot/*.pyi ingot/py.typed)
list(TRANSFORM files REPLACE ".*/" "${package}/" OUTPUT_VARIABLE copies)
add_custom_command(OUTPUT ${copies} DEPENDS ${files}
  COMMAND ${CMAKE_COMMAND} -E copy ${files} ${package}
  COMMENT "Copying the Python package")
add_custom_target(ingot_python ALL DEPENDS ${copies} ingot_python_core)
