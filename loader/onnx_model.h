// A parsed and checked ONNX file, which can be lowered to Ingot's operators any number of times.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fusion/builder.h"
#include "runtime/tensor.h"

namespace ingot {

class MappedFile;

struct DeclaredSize {
  std::optional<int64_t> value;
  std::string name;  // only a hint: equal names need not mean equal sizes
};

// An input or an output, as the file declares it.
struct Port {
  std::string name;
  DType type = DType::f32;
  std::optional<std::vector<DeclaredSize>> shape;
  bool has_default = false;  // an input that an initializer backs
};

// A tensor that one of the file's nodes gives. In a function's body, names start with the caller's.
struct NodeOutput {
  std::string name, node, operation;
  Value value;  // f32, if it is declared as a narrower float
  DType declared;
};

// Immutable, and safe to share between threads. Constants keep the file's mapping alive.
class OnnxModel {
 public:
  // Fails, naming the file, on anything but a well-formed model whose operators all are supported.
  // With `file`, the path only names it and says where external data lies.
  explicit OnnxModel(const std::filesystem::path& path,
                     std::shared_ptr<const MappedFile> file = {});
  OnnxModel(OnnxModel&&) noexcept;
  ~OnnxModel();

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  size_t node_count() const;

  // Takes a value of the declared type for each input, or null for its default. Returns the
  // outputs, in their declared types. Errors name the file's node. Appends to `inner` each node's
  // outputs, as far as the model's outputs need them.
  Values lower(Builder& builder, const Values& inputs,
               std::vector<NodeOutput>* inner = nullptr) const;

 private:
  struct Contents;
  std::unique_ptr<const Contents> contents_;
};

// Reads a serialised TensorProto, as in ONNX's test data.
struct NamedTensor {
  std::string name;
  Tensor tensor;
};
NamedTensor read_tensor_proto(const std::filesystem::path& path);

}  // namespace ingot
