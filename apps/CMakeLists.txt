add_subdirectory(run-model)
add_subdirectory(benchmarks)
add_subdirectory(examples)

option(INGOT_PYTHON "Build the Python module" ON)
# Python cannot load a library that was built with sanitizers.
if(INGOT_PYTHON AND NOT INGOT_SANITIZE)
  add_subdirectory(python)
endif()
