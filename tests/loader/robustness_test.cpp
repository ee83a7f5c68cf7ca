// Damaged files and senseless nodes give an Error or a result, and never a crash.
#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "loader/operator_table.h"
#include "runtime/reference.h"
#include "tests/loader/files.h"

namespace ingot {
namespace {

// `--gtest_shuffle --gtest_repeat=N` tries other seeds.
class Robustness : public ModelFiles {
 protected:
  size_t below(size_t limit) { return random_() % limit; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  int64_t any_integer() {
    if (below(12) > 0) return static_cast<int64_t>(below(7)) - 2;
    return one_of<int64_t>({16, -100, INT32_MAX, INT64_MAX, INT64_MIN, int64_t{1} << 35});
  }
  float any_float() { return one_of<float>({0, 1, 1, 0.5, 2, -1, 1e-30F, 1e30F, INFINITY, NAN}); }

  // Whether the model was accepted. Its result is computed unless that would take long.
  static bool survives(const std::filesystem::path& path, const std::vector<Tensor>& inputs) {
    try {
      const OnnxModel model(path);
      if (model.inputs().size() != inputs.size()) return false;
      const auto graph = lower_for(model, inputs);
      const auto is_small = [&](Value node) {
        return graph->facts.example(node->count()) < 50'000;
      };
      if (std::ranges::all_of(graph->nodes(), is_small)) {
        evaluate_reference(*graph, inputs, graph->facts.examples());
      }
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Tensor any_tensor(DType usual_type, size_t usual_rank) {
    using enum DType;
    const DType type = below(3) > 0 ? usual_type : one_of({f32, i64, i64, i32, boolean, u8, f16});
    std::vector<int64_t> shape(below(2) > 0 && type == usual_type ? usual_rank : below(3));
    for (int64_t& size : shape) size = one_of({0, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 4});
    const Tensor tensor = Tensor::zeros(type, shape);
    for (int64_t index = 0; index < tensor.count(); ++index) {
      is_float(type) ? tensor.set<double>(index, any_float()) : tensor.set(index, any_integer());
    }
    return tensor;
  }

  void add_any_attribute(onnx::NodeProto& node, std::string_view word) {
    onnx::AttributeProto attribute;
    attribute.set_name(word.substr(0, word.find(':')));
    if (word.ends_with(":int")) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(below(2) > 0 ? 1 : any_integer());
    } else if (word.ends_with(":float")) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(any_float());
    } else if (word.ends_with(":ints")) {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (size_t left = below(5); left > 0; --left) attribute.add_ints(any_integer());
    } else if (word.ends_with(":string")) {
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(one_of({"linear", "cubic", "reflect", "wrap", "circular", "add", "SAME_UPPER",
                              "tf_crop_and_resize", "not_larger", "...i,...i", "ij,jk->ki", "ii"}));
    } else {
      return;
    }
    *node.add_attribute() = attribute;
  }

  bool survives_any_use(const Operator& op) {
    // The cast lets the result have any type.
    onnx::ModelProto model = model_of("g () => (float[] z) { y = Op()  z = Cast <to = 1> (y) }");
    model.mutable_opset_import(0)->set_version(one_of({9, 11, 18, 24}));
    onnx::NodeProto& node = *model.mutable_graph()->mutable_node(0);
    const size_t dot = op.name.rfind('.');
    node.set_op_type(op.name.substr(dot + 1));
    if (dot != op.name.npos) node.set_domain(op.name.substr(0, dot));
    for (const auto word : std::views::split(op.attributes, ' ')) {
      const std::string_view text(word.begin(), word.end());
      if (below(3) == 0 || text.find("heads") != text.npos) add_any_attribute(node, text);
    }
    const DType type = one_of({DType::f32, DType::f32, DType::i64, DType::u8, DType::boolean});
    const size_t rank = below(6);
    const size_t most = op.most_inputs > 20 ? 3 : op.most_inputs;
    std::vector<Tensor> inputs;
    for (size_t left = op.least_inputs + below(most - op.least_inputs + 1); left > 0; --left) {
      const bool omitted = std::cmp_greater(node.input_size(), op.least_inputs) && below(3) == 0;
      node.add_input(omitted ? "" : std::format("x{}", inputs.size()));
      if (omitted) continue;
      auto& input = *model.mutable_graph()->add_input();
      input.set_name(*node.input().rbegin());
      inputs.push_back(any_tensor(type, rank));
      input.mutable_type()->mutable_tensor_type()->set_elem_type(
          static_cast<int>(inputs.back().type));
    }
    return survives(write(model.SerializeAsString()), inputs);
  }

 private:
  std::mt19937 random_{static_cast<uint32_t>(
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0)};
};

TEST_F(Robustness, AnyOperatorOnAnyOperands) {
  int accepted = 0;
  for (const auto& [name, op] : operator_table()) {
    SCOPED_TRACE(name);
    for (int trial = 0; trial < 100; ++trial) accepted += survives_any_use(*op) ? 1 : 0;
  }
  EXPECT_GT(accepted, 1000);
}

TEST_F(Robustness, MutatedBytesOfWholeModels) {
  for (const char* name : {"megatron", "gpt2-merged", "llama-dynamo23", "bert-optimised", "vit"}) {
    SCOPED_TRACE(name);
    const auto source = std::filesystem::path(INGOT_SOURCE_DIR) / "models/tiny" / name;
    std::vector<Tensor> inputs(OnnxModel(source / "model.onnx").inputs().size());
    for (int index = 0; Tensor& input : inputs) {
      input =
          read_tensor_proto(source / std::format("test_data_set_0/input_{}.pb", index++)).tensor;
    }
    const std::string good(MappedFile(source / "model.onnx").text());
    // Small bytes among other small ones are tags, lengths, sizes and attributes, not weights.
    std::vector<size_t> structure;
    for (size_t at = 1; at < good.size(); ++at) {
      const auto is_small = [&](size_t index) { return static_cast<uint8_t>(good[index]) < 32; };
      if (is_small(at) && is_small(at - 1)) structure.push_back(at);
    }
    constexpr int kTrials = 150;
    int accepted = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string bytes = good;
      for (size_t left = 1 + below(3); left > 0; --left) {
        const size_t at = below(4) > 0 ? structure[below(structure.size())] : below(bytes.size());
        bytes[at] = static_cast<char>(below(below(2) > 0 ? 8 : 256));
      }
      accepted += survives(write(bytes), inputs) ? 1 : 0;
    }
    EXPECT_GT(accepted, 0);
    EXPECT_LT(accepted, kTrials);
  }
}

}  // namespace
}  // namespace ingot
