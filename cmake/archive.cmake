# The `archive` target: all that a machine with a GPU needs in order to check and time the backend.
# It carries the toolchain's libraries, and leaves the C library and cuBLASLt to that machine.
set(only_in_archive COMPONENT archive EXCLUDE_FROM_ALL)
install(TARGETS cuda_device_test RUNTIME DESTINATION bin ${only_in_archive})
foreach(folder apps/benchmarks/cuda models/recipes models/tiny)
  install(DIRECTORY ${folder}/ DESTINATION ${folder} ${only_in_archive} PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES apps/benchmarks/promises.py DESTINATION apps/benchmarks ${only_in_archive})
install(FILES tests/conftest.py DESTINATION tests ${only_in_archive})
install(FILES tests/cuda/test_models.py DESTINATION tests/cuda ${only_in_archive})
install(FILES pyproject.toml DESTINATION . ${only_in_archive})

add_custom_target(archive
  COMMAND ${CMAKE_COMMAND} -E rm -rf ingot-cuda
  COMMAND ${CMAKE_COMMAND} --install . --component runtime --prefix ingot-cuda
  COMMAND ${CMAKE_COMMAND} --install . --component archive --prefix ingot-cuda
  COMMAND ${CMAKE_PREFIX_PATH}/bin/python ${PROJECT_SOURCE_DIR}/tools/package/bundle.py
    ingot-cuda ${CMAKE_PREFIX_PATH}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_SOURCE_DIR}/dist
  COMMAND ${CMAKE_COMMAND} -E tar cJf ${PROJECT_SOURCE_DIR}/dist/ingot-cuda.tar.xz ingot-cuda
  DEPENDS installed_targets cuda_device_test
  VERBATIM)
