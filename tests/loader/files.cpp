// Builds and writes the tests' models.
#include "tests/loader/files.h"

#include <onnx/defs/parser.h>

#include <fstream>
#include <random>

namespace ingot {

namespace fs = std::filesystem;

onnx::ModelProto model_of(const std::string& text) {
  const std::string whole =
      R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1, "com.microsoft" : 1]> )" + text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  return model;
}

std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t index = 0; double& value : values) value = tensor.get<double>(index++);
  return values;
}

Tensor floats(const std::vector<double>& values) {
  return Tensor::of_numbers(DType::f32, {std::ssize(values)}, values);
}

ModelFiles::ModelFiles()
    : folder(fs::temp_directory_path() / std::format("ingot-loader-{}", std::random_device()())) {
  fs::create_directory(folder);
}

ModelFiles::~ModelFiles() {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

fs::path ModelFiles::write(const std::string& bytes, const std::string& name) {
  const fs::path path = folder / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);  // a model that is still loaded keeps the old file
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace ingot
