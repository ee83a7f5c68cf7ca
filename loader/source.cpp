// Converts ONNX's protobuf messages to our own structs. No other file includes protobuf.
#include "loader/source.h"

#include <onnx/onnx_pb.h>

#include <bit>
#include <cstring>
#include <set>

#include "loader/external_files.h"
#include "loader/weights.h"
#include "runtime/error.h"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

template <class Proto>
const Proto& parse(const MappedFile& file, Message message, google::protobuf::Arena& arena) {
  if (file.bytes().empty()) fail("the file is empty");
  refuse_lfs_pointer(file);
  const std::string bytes = without_raw_data(file, message);
  auto* proto = google::protobuf::Arena::Create<Proto>(&arena);
  if (bytes.size() > INT32_MAX || !proto->ParseFromString(bytes)) {
    fail("not an ONNX file, or a damaged one: invalid protobuf");
  }
  return *proto;
}

// The typed fields hold each element in the low bytes of a number that may be wider.
template <class Field>
Tensor from_field(const Tensor& described, const Field& field) {
  if (field.size() != described.count()) {
    fail("{} {} needs {} elements of data, found {}", name_of(described.type),
         to_string(described.shape), described.count(), field.size());
  }
  Tensor tensor = Tensor::zeros(described.type, described.shape);
  const size_t size = size_of(tensor.type);
  for (int index = 0; index < field.size(); ++index) {
    std::memcpy(tensor.data + index * size, field.data() + index, size);
  }
  return tensor;
}

Tensor to_tensor(const onnx::TensorProto& proto, Weights& weights) {
  Tensor tensor{to_dtype(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  if (proto.has_segment()) fail("segmented tensors are not supported");
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return weights.external(std::move(tensor), entries);
  }
  if (proto.has_raw_data()) {
    FileRange range{};
    proto.raw_data().copy(reinterpret_cast<char*>(&range), sizeof range);
    return weights.embedded(std::move(tensor), range);
  }
  switch (tensor.type) {
    case DType::f32:
      return from_field(tensor, proto.float_data());
    case DType::f64:
      return from_field(tensor, proto.double_data());
    case DType::i64:
      return from_field(tensor, proto.int64_data());
    case DType::u32:
    case DType::u64:
      return from_field(tensor, proto.uint64_data());
    default:
      return from_field(tensor, proto.int32_data());
  }
}

SourceGraph to_graph(const onnx::GraphProto& proto, Weights& weights);

AttributeValue to_value(const onnx::AttributeProto& proto, Weights& weights) {
  if (!proto.ref_attr_name().empty()) return {};
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return proto.f();
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::TENSOR:
      return to_tensor(proto.t(), weights);
    case onnx::AttributeProto::INTS:
      return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::GRAPH:
      return std::make_shared<const SourceGraph>(to_graph(proto.g(), weights));
    default:
      return {};
  }
}

template <class Protos>
std::vector<Attribute> to_attributes(const Protos& protos, Weights& weights) {
  std::vector<Attribute> attributes;
  for (const onnx::AttributeProto& proto : protos) {
    const auto describe = [&] { return std::format("attribute \"{}\"", proto.name()); };
    attributes.push_back({proto.name(),
                          in_context(describe, [&] { return to_value(proto, weights); }),
                          proto.ref_attr_name()});
  }
  return attributes;
}

std::string to_domain(const std::string& name) { return name == "ai.onnx" ? "" : name; }

template <class Protos>
std::vector<SourceNode> to_nodes(const Protos& protos, Weights& weights) {
  std::vector<SourceNode> nodes;
  nodes.reserve(protos.size());
  for (const onnx::NodeProto& proto : protos) {
    SourceNode node{
        proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
        to_domain(proto.domain()),
        proto.op_type(),
        proto.overload(),
        {proto.input().begin(), proto.input().end()},
        {proto.output().begin(), proto.output().end()}};
    node.attributes = in_context([&] { return node.describe(); },
                                 [&] { return to_attributes(proto.attribute(), weights); });
    nodes.push_back(std::move(node));
  }
  return nodes;
}

SourceGraph to_graph(const onnx::GraphProto& proto, Weights& weights) {
  if (proto.sparse_initializer_size() > 0) fail("sparse initializers are not supported");
  SourceGraph graph;
  for (const auto& input : proto.input()) graph.inputs.push_back(input.name());
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  for (const auto& tensor : proto.initializer()) {
    const auto describe = [&] { return std::format("initializer \"{}\"", tensor.name()); };
    graph.initializers.push_back(
        {tensor.name(), in_context(describe, [&] { return to_tensor(tensor, weights); })});
  }
  graph.nodes = to_nodes(proto.node(), weights);
  return graph;
}

Port to_port(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) fail("is not declared as a dense tensor");
  const auto& type = proto.type().tensor_type();
  Port port{proto.name(), to_dtype(type.elem_type())};
  if (!type.has_shape()) return port;
  if (std::cmp_greater(type.shape().dim_size(), kMaxRank)) {
    fail("has rank {}, and the limit is {}", type.shape().dim_size(), kMaxRank);
  }
  port.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    DeclaredSize size{.name = dim.dim_param()};
    // Some converters write -1 for an unknown size.
    if (dim.has_dim_value() && dim.dim_value() >= 0) size.value = dim.dim_value();
    port.shape->push_back(std::move(size));
  }
  return port;
}

template <class Protos>
std::vector<Port> to_ports(const Protos& protos, std::string_view role) {
  std::vector<Port> ports;
  for (const onnx::ValueInfoProto& proto : protos) {
    ports.push_back(in_context([&] { return std::format("{} \"{}\"", role, proto.name()); },
                               [&] { return to_port(proto); }));
  }
  return ports;
}

template <class Protos>
Opsets to_opsets(const Protos& protos) {
  Opsets opsets;
  for (const auto& proto : protos) opsets[to_domain(proto.domain())] = proto.version();
  return opsets;
}

SourceFunction to_function(const onnx::FunctionProto& proto, Weights& weights) {
  // With bare braces, GCC 14 destroys the body twice if a later initialiser throws.
  return {SourceGraph{.inputs = {proto.input().begin(), proto.input().end()},
                      .outputs = {proto.output().begin(), proto.output().end()},
                      .nodes = to_nodes(proto.node(), weights)},
          to_attributes(proto.attribute_proto(), weights), to_opsets(proto.opset_import())};
}

struct LocationFinder {
  void add(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") found.insert(entry.value());
    }
  }
  void add(const onnx::AttributeProto& attribute) {
    if (attribute.has_t()) add(attribute.t());
    if (attribute.has_g()) add(attribute.g());
  }
  void add(const onnx::NodeProto& node) { add_each(node.attribute()); }
  void add(const onnx::GraphProto& graph) {
    add_each(graph.initializer());
    add_each(graph.node());
  }
  void add(const onnx::FunctionProto& function) {
    add_each(function.attribute_proto());
    add_each(function.node());
  }
  template <class Protos>
  void add_each(const Protos& protos) {
    for (const auto& proto : protos) add(proto);
  }

  std::set<std::string> found;
};

}  // namespace

std::set<std::string> external_locations(const std::filesystem::path& model_file) {
  const MappedFile file(model_file);
  LocationFinder finder;
  in_context([&] { return model_file.string(); },
             [&] {
               google::protobuf::Arena arena;
               const auto& proto = parse<onnx::ModelProto>(file, Message::model, arena);
               finder.add(proto.graph());
               finder.add_each(proto.functions());
             });
  return std::move(finder.found);
}

DType to_dtype(int64_t onnx_type) {
  using enum DType;
  for (const DType type : {f32, u8, i8, u16, i16, i32, i64, boolean, f16, f64, u32, u64, bf16}) {
    if (static_cast<int64_t>(type) == onnx_type) return type;
  }
  const auto number = static_cast<int>(onnx_type);
  if (number != onnx_type || !onnx::TensorProto::DataType_IsValid(number)) {
    fail("element type {} is not supported", onnx_type);
  }
  fail("element type {} is not supported", onnx::TensorProto::DataType_Name(number));
}

SourceModel parse_model(const std::filesystem::path& path,
                        const std::shared_ptr<const MappedFile>& file) {
  google::protobuf::Arena arena;
  const auto& proto = parse<onnx::ModelProto>(*file, Message::model, arena);
  if (!proto.has_graph()) fail("truncated, or not an ONNX model: it has no graph");
  // The imports are written after the graph.
  if (proto.opset_import_size() == 0) fail("truncated, or not an ONNX model: it imports no opset");
  if (proto.graph().output_size() == 0) fail("the graph has no outputs");

  Weights weights(path, file);
  SourceModel model{to_ports(proto.graph().input(), "input"),
                    to_ports(proto.graph().output(), "output"), to_graph(proto.graph(), weights),
                    to_opsets(proto.opset_import())};
  std::set<std::string_view> initialized;
  for (const NamedTensor& initializer : model.graph.initializers) {
    initialized.insert(initializer.name);
  }
  for (Port& input : model.inputs) input.has_default = initialized.contains(input.name);

  for (const auto& function : proto.functions()) {
    in_context([&] { return std::format("function \"{}\"", function.name()); },
               [&] {
                 const std::tuple key{to_domain(function.domain()), function.name(),
                                      function.overload()};
                 if (!model.functions.emplace(key, to_function(function, weights)).second) {
                   fail("is defined twice");
                 }
               });
  }
  model.file_bytes = weights.file_bytes();
  return model;
}

NamedTensor read_tensor_proto(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return in_context([&] { return path.string(); },
                    [&]() -> NamedTensor {
                      google::protobuf::Arena arena;
                      const auto& proto = parse<onnx::TensorProto>(*file, Message::tensor, arena);
                      Weights weights(path, file);
                      const Tensor tensor = to_tensor(proto, weights);
                      return {proto.name(), tensor.mapped ? tensor.clone() : tensor};
                    });
}

}  // namespace ingot
