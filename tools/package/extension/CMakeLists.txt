# Builds only the Python extension, for a second interpreter, against the library in ingot_DIR.
cmake_minimum_required(VERSION 3.25)
project(ingot_extension LANGUAGES CXX)

include(../../../cmake/targets.cmake)
find_package(ingot REQUIRED CONFIG)
add_subdirectory(../../../apps/python python_build)
