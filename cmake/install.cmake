# What `cmake --install` lays out. tools/package/ adds the libraries that this needs in order to run.
include(CMakePackageConfigHelpers)

install(TARGETS run-model RUNTIME DESTINATION bin COMPONENT runtime)
install(TARGETS ingot EXPORT ingot
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION include)
add_custom_target(installed_targets DEPENDS run-model)

# libingot loads these from its own folder, on demand.
foreach(module ingot_cuda ingot_mpi)
  if(TARGET ${module})
    install(TARGETS ${module} LIBRARY DESTINATION lib COMPONENT runtime)
    add_dependencies(installed_targets ${module})
  endif()
endforeach()

# The CUDA module holds a static copy of NVIDIA's runtime. Each way to install that has its own place
# for the licence.
if(TARGET ingot_cuda)
  cmake_path(GET CMAKE_CUDA_COMPILER PARENT_PATH nvcc_folder)
  file(GLOB found ${nvcc_folder}/../EULA.txt /usr/share/doc/cuda-cudart-*/copyright
    ${nvcc_folder}/../dist-info/nvidia_cuda_runtime-*/licenses/License.txt)
  list(POP_FRONT found found_licence)
  set(INGOT_CUDA_LICENCE "${found_licence}" CACHE FILEPATH "The licence of the CUDA runtime")
  if(INGOT_CUDA_LICENCE)
    install(FILES ${INGOT_CUDA_LICENCE} DESTINATION share/licenses/ingot/cuda-runtime
      COMPONENT runtime)
  else()
    message(WARNING "Set INGOT_CUDA_LICENCE before you distribute a package with the CUDA module.")
  endif()
endif()

install(DIRECTORY api/include/ DESTINATION include COMPONENT development)
install(DIRECTORY apps/examples DESTINATION share/ingot COMPONENT development
  PATTERN __pycache__ EXCLUDE)
install(EXPORT ingot FILE ingot-config.cmake NAMESPACE ingot:: DESTINATION lib/cmake/ingot
  COMPONENT development)
export(EXPORT ingot FILE ingot-config.cmake NAMESPACE ingot::)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION lib/cmake/ingot
  COMPONENT development)
configure_file(cmake/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION lib/pkgconfig COMPONENT development)
