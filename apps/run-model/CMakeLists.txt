find_package(CLI11 REQUIRED CONFIG)
find_package(libzip REQUIRED CONFIG)
find_package(nlohmann_json 3.12 REQUIRED CONFIG)
find_package(spdlog REQUIRED CONFIG)
find_package(utf8proc REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_executable(run-model ${sources})
# Not the project's root, so that only the library's public headers are in reach.
target_include_directories(run-model PRIVATE .)
target_include_directories(run-model SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(run-model PRIVATE
  ingot::ingot CLI11::CLI11 libzip::zip nlohmann_json::nlohmann_json spdlog::spdlog
  utf8proc::utf8proc)
# To change the path at install time, CMake would add an empty entry, which means the current folder.
set_target_properties(run-model PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
# Optimising CLI11 doubles its compile time, and gains nothing.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
