
add_subdirectory(tokenizer)

find_package(nlohmann_json REQUIRED CONFIG)
ingot_library(ingot_text SOURCES *.cpp LINK ingot_engine ingot_tokenizer)
target_link_libraries(ingot_text PRIVATE nlohmann_json::nlohmann_json)
