find_package(ONNX REQUIRED CONFIG)

ingot_test(loader_test SOURCES *.cpp
  LINK ingot_loader ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
