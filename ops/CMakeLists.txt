find_package(Eigen3 REQUIRED CONFIG)

ingot_library(ingot_ops SOURCES *.cpp LINK ingot_runtime)
target_link_libraries(ingot_ops PRIVATE Eigen3::Eigen)

add_subdirectory(cpu)
add_subdirectory(cuda)
