add_executable(host_driver host_driver.cpp)
target_compile_options(host_driver PRIVATE -O1)
target_link_libraries(host_driver PRIVATE ingot::ingot pthread)
