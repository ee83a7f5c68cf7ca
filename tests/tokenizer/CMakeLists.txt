ingot_test(tokenizer_test SOURCES *_test.cpp LINK ingot_tokenizer)

find_package(nlohmann_json REQUIRED CONFIG)
add_executable(tokenizer_driver driver.cpp)
target_compile_options(tokenizer_driver PRIVATE -O1)
target_link_libraries(tokenizer_driver PRIVATE ingot_tokenizer nlohmann_json::nlohmann_json)
