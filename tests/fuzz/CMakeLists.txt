# Every build knows these targets, so that they are linted. Only `make fuzz` builds them.
find_package(libzip REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(spdlog REQUIRED CONFIG)

function(ingot_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp ${ARG_SOURCES})
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_fuzzer PRIVATE ${ARG_LINK})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

ingot_fuzzer(onnx SOURCES onnx_mutator.cpp LINK ingot_engine ONNX::onnx_proto protobuf::libprotobuf)
ingot_fuzzer(tokenizer LINK ingot_tokenizer)
ingot_fuzzer(cache LINK ingot_cpu)
ingot_fuzzer(array LINK ingot::ingot libzip::zip spdlog::spdlog)
target_include_directories(array_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/apps/run-model)

if(INGOT_SANITIZE MATCHES fuzzer)
  set(readers console input_file npy output_file tensor_files)
  list(TRANSFORM readers REPLACE .+ ${PROJECT_SOURCE_DIR}/apps/run-model/io/\\0.cpp)
  target_sources(array_fuzzer PRIVATE ${readers})
  # Clang leaves the sanitizers' runtime to the program.
  target_link_options(ingot PRIVATE LINKER:-z,undefs)
  # The vector kernels parse nothing, and would take as long to compile as all the rest.
  file(GLOB kernels ${PROJECT_SOURCE_DIR}/ops/cpu/simd/*.cpp)
  set_property(SOURCE ${kernels} TARGET_DIRECTORY ingot_cpu
    APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()
