// Changes a model's nodes, attributes and tensors. Changed bytes alone seldom get past the parser.
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>
#include <random>
#include <ranges>

#include "loader/operator_table.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace ingot {
namespace {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }

  void change(onnx::ModelProto& model) {
    if (below(40) == 0 && model.opset_import_size() > 0) {
      one_in(*model.mutable_opset_import()).set_version(static_cast<int64_t>(below(28)));
    }
    change(*model.mutable_graph());
  }

 private:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class List>
  List::value_type& one_in(List& list) {
    return list[static_cast<int>(below(list.size()))];
  }

  int64_t any_integer() {
    if (below(4) > 0) return static_cast<int64_t>(below(8)) - 3;
    if (below(2) > 0) return one_of<int64_t>({INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 16, 32});
    return (int64_t{1} << below(63)) * one_of({1, 1, -1}) + one_of({-1, 0, 0, 1});
  }
  float any_float() {
    return one_of<float>({0, 1, -1, 0.5, 2, 1e-30F, 3e9F, -1e30F, INFINITY, -INFINITY, NAN});
  }

  template <class List, class Make>
  void change_list(List& list, const Make& make) {
    if (list.empty() || below(4) == 0) return list.Add(make());
    if (below(4) == 0) return list.RemoveLast();
    one_in(list) = make();
  }

  // The seeds hold small tensors in the typed fields.
  void change(onnx::TensorProto& tensor) {
    if (tensor.int64_data_size() > 0 && below(8) > 0) {
      change_list(*tensor.mutable_int64_data(), [&] { return any_integer(); });
      if (tensor.dims_size() == 1) tensor.set_dims(0, tensor.int64_data_size());
    } else if (tensor.float_data_size() > 0 && below(8) > 0) {
      one_in(*tensor.mutable_float_data()) = any_float();
    } else if (below(6) == 0) {
      tensor.set_data_type(static_cast<int>(below(17)));
    } else if (below(3) == 0) {
      tensor.add_dims(1);
      std::ranges::shuffle(*tensor.mutable_dims(), random_);
    } else {
      change_list(*tensor.mutable_dims(), [&] { return any_integer(); });
    }
  }

  void change(onnx::ValueInfoProto& port) {
    auto& type = *port.mutable_type()->mutable_tensor_type();
    if (below(4) == 0) return type.set_elem_type(static_cast<int>(below(17)));
    change_list(*type.mutable_shape()->mutable_dim(), [&] {
      onnx::TensorShapeProto::Dimension size;
      below(2) > 0 ? size.set_dim_value(any_integer()) : size.set_dim_param(one_of({"a", "b"}));
      return size;
    });
  }

  void change(onnx::AttributeProto& attribute) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.set_i(below(4) > 0 ? any_integer() : static_cast<int64_t>(below(17)));
      case onnx::AttributeProto::FLOAT:
        return attribute.set_f(any_float());
      case onnx::AttributeProto::INTS:
        return change_list(*attribute.mutable_ints(), [&] { return any_integer(); });
      case onnx::AttributeProto::TENSOR:
        return change(*attribute.mutable_t());
      case onnx::AttributeProto::GRAPH:
        return change(*attribute.mutable_g());
      default:
        return attribute.set_s(
            one_of({"linear", "cubic", "reflect", "wrap", "edge", "circular", "add", "mul", "tanh",
                    "SAME_UPPER", "align_corners", "tf_crop_and_resize", "not_larger", "RIGHT",
                    "...i,...i", "...ij,...jk->...ki", "ii", "abc,abd->dc"}));
    }
  }

  void add_attribute(onnx::NodeProto& node) {
    const auto op = operator_table().find(
        node.domain().empty() ? node.op_type() : node.domain() + "." + node.op_type());
    if (op == operator_table().end()) return;
    std::vector<std::string_view> words;
    for (const auto word : std::views::split(op->second->attributes, ' ')) {
      words.emplace_back(word.begin(), word.end());
    }
    if (words.empty()) return;
    const std::string_view word = one_in(words), name = word.substr(0, word.find(':'));
    if (std::ranges::count(node.attribute(), name, &onnx::AttributeProto::name) > 0) return;
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(word.ends_with(":ints")    ? onnx::AttributeProto::INTS
                       : word.ends_with(":float") ? onnx::AttributeProto::FLOAT
                       : word.ends_with(":int")   ? onnx::AttributeProto::INT
                                                  : onnx::AttributeProto::STRING);
    change(attribute);
  }

  // A value that is defined before the node at `place`, or else a new constant.
  std::string any_value(onnx::GraphProto& graph, int place) {
    if (place > 0 && below(2) > 0) {
      const auto& node = graph.node(place - 1 - static_cast<int>(below(std::min(place, 8))));
      if (node.output_size() > 0) return node.output(static_cast<int>(below(node.output_size())));
    }
    if (graph.input_size() > 0 && below(2) > 0) return one_in(*graph.mutable_input()).name();
    if (graph.initializer_size() > 0 && below(2) > 0) {
      return one_in(*graph.mutable_initializer()).name();
    }
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(std::to_string(random_()));
    const bool of_floats = below(4) == 0;
    const size_t count = 1 + below(4);
    tensor.set_data_type(of_floats ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
    if (count > 1 || below(2) > 0) tensor.add_dims(static_cast<int64_t>(count));
    for (size_t i = 0; i < count; ++i) {
      of_floats ? tensor.add_float_data(any_float()) : tensor.add_int64_data(any_integer());
    }
    return tensor.name();
  }

  void change_operator(onnx::GraphProto& graph, int place) {
    const OperatorTable& table = operator_table();
    const Operator& op = *std::next(table.begin(), static_cast<int>(below(table.size())))->second;
    onnx::NodeProto& node = *graph.mutable_node(place);
    const size_t dot = op.name.rfind('.');
    node.set_op_type(op.name.substr(dot + 1));
    node.set_domain(dot == std::string_view::npos ? "" : op.name.substr(0, dot));
    node.clear_attribute();
    for (size_t left = below(3); left > 0; --left) add_attribute(node);
    const size_t count = std::min(op.least_inputs + below(3), op.most_inputs);
    while (std::cmp_greater(node.input_size(), count)) node.mutable_input()->RemoveLast();
    while (std::cmp_less(node.input_size(), count)) node.add_input(any_value(graph, place));
  }

  // Puts a new node between one and its input.
  void insert_node(onnx::GraphProto& graph, int place) {
    if (graph.node(place).input_size() == 0) return;
    std::string& input = one_in(*graph.mutable_node(place)->mutable_input());
    onnx::NodeProto& added = *graph.add_node();
    added.add_input(input);
    added.add_output(input = std::to_string(random_()));
    for (int i = graph.node_size() - 1; i > place; --i)
      graph.mutable_node()->SwapElements(i, i - 1);
    change_operator(graph, place);
  }

  void change(onnx::GraphProto& graph) {
    if (graph.node_size() == 0) return;
    const int place = static_cast<int>(below(graph.node_size()));
    onnx::NodeProto& node = *graph.mutable_node(place);
    const size_t kind = below(16);
    if (kind < 4 && graph.initializer_size() > 0)
      return change(one_in(*graph.mutable_initializer()));
    if (kind < 6 && graph.input_size() > 0) return change(one_in(*graph.mutable_input()));
    if (kind < 9 && node.attribute_size() > 0) return change(one_in(*node.mutable_attribute()));
    if (kind < 9) return add_attribute(node);
    if (kind < 12)
      return change_list(*node.mutable_input(), [&] { return any_value(graph, place); });
    if (kind < 13) return change_operator(graph, place);
    if (kind < 14) return add_attribute(node);
    insert_node(graph, place);
  }

  std::mt19937 random_;
};

}  // namespace
}  // namespace ingot

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  ingot::Mutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.below(5) > 0 && model.ParseFromArray(data, static_cast<int>(size))) {
    for (size_t left = 1 + mutator.below(2); left > 0; --left) mutator.change(model);
    if (const std::string bytes = model.SerializeAsString(); bytes.size() <= most) {
      return bytes.copy(reinterpret_cast<char*>(data), most);
    }
  }
  return LLVMFuzzerMutate(data, size, most);
}
