// A fixture that writes models, given in ONNX's text syntax, to a folder of its own.
#pragma once

#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <string>

#include "runtime/error.h"
#include "tests/loader/lowered.h"

namespace ingot {

// `text` is a graph, then any functions. It may use the domains "local" and "com.microsoft".
onnx::ModelProto model_of(const std::string& text);
std::vector<double> elements(const Tensor& tensor);
Tensor floats(const std::vector<double>& values);

class ModelFiles : public testing::Test {
 protected:
  ModelFiles();
  ~ModelFiles() override;

  std::filesystem::path write(const std::string& bytes, const std::string& name = "model.onnx");
  OnnxModel load(const onnx::ModelProto& model) {
    return OnnxModel(write(model.SerializeAsString()));
  }
  OnnxModel load(const std::string& text) { return load(model_of(text)); }

  std::filesystem::path folder;
};

template <class... Parts>
auto FailsWith(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace ingot
