# Builds as a project of its own, given -DCMAKE_PREFIX_PATH=INGOT_FOLDER, or as a part of Ingot's.
cmake_minimum_required(VERSION 3.16)
project(ingot_examples LANGUAGES C CXX)

if(NOT TARGET ingot::ingot)
  find_package(ingot 0.1 REQUIRED)
endif()

add_executable(semantic-search semantic_search.cpp)
target_compile_features(semantic-search PRIVATE cxx_std_17)
target_link_libraries(semantic-search PRIVATE ingot::ingot)

add_executable(stream-text stream_text.c)
target_link_libraries(stream-text PRIVATE ingot::ingot)
