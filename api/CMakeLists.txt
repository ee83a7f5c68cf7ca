find_package(nlohmann_json 3.12 REQUIRED CONFIG)
find_package(spdlog REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot SHARED ${sources})
add_library(ingot::ingot ALIAS ingot)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot
  PRIVATE ingot_text ingot_engine nlohmann_json::nlohmann_json spdlog::spdlog)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ingot PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
# Until 1.0, a minor version may change the structs of c_api.h.
set_target_properties(ingot PROPERTIES
  LINK_DEPENDS ${exports}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# A linker with a sysroot does not follow the library's RPATH to its dependencies.
get_target_property(spdlog_file spdlog::spdlog LOCATION)
cmake_path(GET spdlog_file PARENT_PATH dependencies)
target_link_options(ingot INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${dependencies}>)

add_subdirectory(mpi)
