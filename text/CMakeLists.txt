
add_subdirectory(tokenizer)

find_package(nlohmann_json REQUIRED CONFIG)
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
find_path(OPENSSL_INCLUDE_DIR openssl/evp.h REQUIRED)
ingot_library(ingot_text SOURCES *.cpp hub/*.cpp LINK ingot_engine ingot_tokenizer)
target_link_libraries(ingot_text PUBLIC nlohmann_json::nlohmann_json)
# Only their headers: libcurl, which brings libcrypto, is loaded by the first download.
target_include_directories(ingot_text SYSTEM PRIVATE
  ${CURL_INCLUDE_DIR} ${OPENSSL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
set_property(SOURCE hub/http.cpp PROPERTY COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
