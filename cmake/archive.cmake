# The `archive` target: all that a machine with a GPU needs in order to check and time the backend.
# It carries the toolchain's libraries, and leaves the C library and cuBLASLt to that machine.
set(only_in_archive COMPONENT archive EXCLUDE_FROM_ALL)
# Copied as they are built: both programs find lib/ from their own place, and pass that on.
set_target_properties(cuda_device_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
install(PROGRAMS $<TARGET_FILE:run-model> $<TARGET_FILE:cuda_device_test>
  DESTINATION bin ${only_in_archive})
install(PROGRAMS $<TARGET_FILE:ingot> $<TARGET_FILE:ingot_cuda> DESTINATION lib ${only_in_archive})
# The loader says which files the programs use. CMake's own search also finds the system's copies.
install(CODE "set(toolchain ${CMAKE_PREFIX_PATH})" ${only_in_archive})
install(CODE [[
  execute_process(COMMAND ldd $<TARGET_FILE:run-model> $<TARGET_FILE:cuda_device_test>
    OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "${toolchain}/[^ ]+" libraries "${listing}")
  list(APPEND libraries ${toolchain}/lib/libdnnl.so)  # loaded on demand
  file(COPY ${libraries} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib FOLLOW_SYMLINK_CHAIN)
]] ${only_in_archive})
foreach(folder apps/benchmarks/cuda models/recipes models/tiny)
  install(DIRECTORY ${folder}/ DESTINATION ${folder} ${only_in_archive} PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES apps/benchmarks/promises.py DESTINATION apps/benchmarks ${only_in_archive})
install(FILES tests/conftest.py DESTINATION tests ${only_in_archive})
install(FILES tests/cuda/test_models.py DESTINATION tests/cuda ${only_in_archive})
install(FILES pyproject.toml DESTINATION . ${only_in_archive})

add_custom_target(archive
  COMMAND ${CMAKE_COMMAND} -E rm -rf ingot-cuda
  COMMAND ${CMAKE_COMMAND} --install . --component archive --prefix ingot-cuda
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_SOURCE_DIR}/dist
  COMMAND ${CMAKE_COMMAND} -E tar cJf ${PROJECT_SOURCE_DIR}/dist/ingot-cuda.tar.xz ingot-cuda
  DEPENDS run-model cuda_device_test
  VERBATIM)
