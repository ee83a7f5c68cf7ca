find_package(ONNX REQUIRED CONFIG)

ingot_library(ingot_loader SOURCES *.cpp operators/*.cpp LINK ingot_fusion)
target_link_libraries(ingot_loader PRIVATE ONNX::onnx_proto protobuf::libprotobuf)
