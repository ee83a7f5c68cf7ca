// An ONNX file's contents as plain structs, with values still known by name.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "loader/onnx_model.h"
#include "runtime/os/mapped_file.h"

namespace ingot {

// Both hold after local functions are expanded too.
inline constexpr size_t kMaxSourceNodes = 1'000'000;
inline constexpr int kMaxNesting = 24;

struct SourceGraph;
using Subgraph = std::shared_ptr<const SourceGraph>;

// The first alternative stands for the kinds that no supported operator takes.
using AttributeValue = std::variant<std::monostate, int64_t, float, std::string, Tensor,
                                    std::vector<int64_t>, std::vector<float>, Subgraph>;

struct Attribute {
  std::string name;
  AttributeValue value;
  std::string refers_to;  // in a function's body: the caller's attribute that gives the value
};

struct SourceNode {
  std::string name;    // its first output's, if the file gives none
  std::string domain;  // empty for the standard one
  std::string op_type, overload;
  std::vector<std::string> inputs, outputs;  // an empty name is an omitted one
  std::vector<Attribute> attributes;

  std::string qualified_type() const { return domain.empty() ? op_type : domain + "." + op_type; }
  std::string describe() const { return "node \"" + name + "\" (" + op_type + ")"; }
};

struct SourceGraph {
  std::vector<std::string> inputs, outputs;
  std::vector<NamedTensor> initializers;
  std::vector<SourceNode> nodes;
};

using Opsets = std::map<std::string, int64_t>;  // by domain

struct SourceFunction {
  SourceGraph body;
  std::vector<Attribute> defaults;
  Opsets opsets;
};

struct SourceModel {
  std::vector<Port> inputs, outputs;
  SourceGraph graph;
  Opsets opsets;
  uint64_t file_bytes = 0;  // with the files of external data
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, SourceFunction> functions;
};

// Errors do not name the file.
SourceModel parse_model(const std::filesystem::path& path,
                        const std::shared_ptr<const MappedFile>& file);

// Fails, naming the type, unless ONNX's number is that of a DType.
DType to_dtype(int64_t onnx_type);

}  // namespace ingot
