cmake_minimum_required(VERSION 3.25)
project(ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_TESTS "Build the tests" ON)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
include(cmake/targets.cmake)

# Each folder may use only those above it.
add_subdirectory(runtime)
add_subdirectory(ops)
add_subdirectory(fusion)
add_subdirectory(loader)
add_subdirectory(engine)
add_subdirectory(text)
add_subdirectory(api)
add_subdirectory(apps)
include(cmake/install.cmake)

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TARGET cuda_device_test)
  include(cmake/archive.cmake)
endif()
