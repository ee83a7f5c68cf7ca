find_package(nlohmann_json 3.12 REQUIRED CONFIG)
find_package(pcre2 10.45 REQUIRED CONFIG COMPONENTS 8BIT)
find_package(utf8proc REQUIRED CONFIG)

ingot_library(ingot_tokenizer SOURCES *.cpp LINK ingot_runtime)
target_link_libraries(ingot_tokenizer
  PRIVATE nlohmann_json::nlohmann_json PCRE2::8BIT utf8proc::utf8proc)
