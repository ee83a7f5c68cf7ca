ingot_test(api_test SOURCES *_test.cpp LINK ingot::ingot ingot_allocation_count)

add_executable(c_api_test c_api_test.c)
set_target_properties(c_api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_api_test PRIVATE -pedantic)
target_compile_definitions(c_api_test PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(c_api_test PRIVATE ingot::ingot m)
add_test(NAME c_api_test COMMAND c_api_test)
set_tests_properties(c_api_test PROPERTIES ENVIRONMENT INGOT_OFFLINE=1)
