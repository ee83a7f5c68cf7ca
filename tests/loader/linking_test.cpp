// Names, signatures, subgraphs and local functions.
#include <fstream>
#include <sstream>

#include "loader/operator_table.h"
#include "tests/loader/files.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using Linking = ModelFiles;

std::string graph(const std::string& nodes) {
  return "g (float[N] x) => (float[N] y) {" + nodes + "}\n";
}

std::string function(const std::string& definition) {
  return R"(<domain: "local", opset_import: ["" : 21, "local" : 1]> )" + definition + "\n";
}

std::vector<double> result_of(const OnnxModel& model, const std::vector<double>& x) {
  return elements(run_by_reference(model, {floats(x)})[0]);
}

TEST_F(Linking, ListsEveryUnsupportedOperatorOnce) {
  const std::string text = graph(R"(
      a = Det(x)  b = Det(a)  c = local.Wrapped(b)  d = com.microsoft.Relu(c)
      y = Loop <body = inner () => (z) { z = NonZero(x) }> (d))") +
                           function("Wrapped (a) => (b) { b = TopK(a) }") +
                           function("Unused (a) => (b) { b = LSTM(a) }");
  EXPECT_THAT([&] { load(text); },
              FailsWith("unsupported operators: Det, Loop, NonZero, TopK, com.microsoft.Relu"));
}

TEST_F(Linking, RefusesMalformedGraphs) {
  for (const auto& [nodes, message] : std::map<std::string, std::string>{
           {"y = Add(x, z)", R"(node "y" (Add): "z" is used, but not defined)"},
           {"z = Relu(x)", R"("y" is used, but not defined)"},
           {"y = Relu(x)  y = Neg(x)", R"("y" is defined twice)"},
           {"x = Relu(y)  y = Neg(x)", R"("x" is defined twice)"},
           {"z = Relu(y)  y = Add(x, z)", "cycle"},
           {"y = If <then_branch = t () => (y) {}, else_branch = e () => (x) {}> (x)", "cycle"},
           {"y = Add(x)", "input 1 is missing"},
           {"y = Relu(x, x)", "at most 1 inputs"},
           {"y, z = Relu(x)", "at most 1 outputs"},
           {"y = Relu <slope = 1> (x)", R"(attribute "slope" is not supported)"},
           {"y = Softmax <axis = 1.0> (x)", R"(attribute "axis" must be int, found float)"},
           {"y = Softmax <axis = 0, axis = 0> (x)", "given twice"},
           {"y = Softmax <axis: int = @outer> (x)", "outside a function"},
           {"y = com.microsoft.Attention <do_rotary = 1> (x, x)",
            R"(attribute "do_rotary" is supported only as 0, found 1)"}}) {
    EXPECT_THAT([&] { load(graph(nodes)); }, FailsWith("model.onnx: ", message)) << nodes;
  }
}

TEST_F(Linking, OrdersNodesAndIgnoresUnneededOnes) {
  const OnnxModel model = load(graph("y = Neg(b)  wrong = Not(x)  b = Mul(a, a)  a = Add(x, x)"));
  EXPECT_THAT(result_of(model, {1, 2}), ElementsAre(-4, -16));
}

TEST_F(Linking, OrdersALongChainWrittenBackwards) {
  onnx::ModelProto model = model_of(graph("y = Neg(v0)"));
  constexpr int kLength = 100'000;
  for (int index = 0; index < kLength; ++index) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type("Identity");
    node.add_output(std::format("v{}", index));
    node.add_input(index + 1 < kLength ? std::format("v{}", index + 1) : "x");
  }
  EXPECT_THAT(result_of(load(model), {3}), ElementsAre(-3));
}

TEST_F(Linking, ExpandsFunctionsWithTheirAttributes) {
  const OnnxModel model =
      load(graph("a = local.Leak <slope = 0.5> (x)  b = local.Twice(a)  y = local.Limit(b)") +
           function("Leak <slope: float = 0.25> (x) => (y) "
                    "{ y = LeakyRelu <alpha: float = @slope> (x) }") +
           function("Twice (x) => (y) { a = local.Leak(x)  y = local.Leak(a) }") +
           function("Limit (x, least) => (y) { y = Clip(x, least) }"));
  EXPECT_THAT(result_of(model, {-64, 3}), ElementsAre(-2, 3));
}

TEST_F(Linking, LimitsWhatFunctionsExpandTo) {
  EXPECT_THAT([&] { load(graph("y = local.F(x)") + function("F (x) => (y) { y = local.F(x) }")); },
              FailsWith("calls itself"));
  std::string text = graph("y = local.F22(x)") + function("F0 (x) => (y) { y = Neg(x) }");
  for (int level = 1; level <= 22; ++level) {
    text += function(std::format("F{0} (x) => (y) {{ a = local.F{1}(x)  y = local.F{1}(a) }}",
                                 level, level - 1));
  }
  EXPECT_THAT([&] { load(text); }, FailsWith("expands to more than"));
}

TEST_F(Linking, IfFollowsItsCondition) {
  const OnnxModel model = load(graph(R"(
      y = If <else_branch = e () => (a) { a = Neg(late) }, then_branch = t () => (late) {}> (long)
      size = Size(x)  one = Constant <value_int = 1> ()  long = Greater(size, one)
      late = Add(x, x))"));
  EXPECT_THAT(result_of(model, {1, 2}), ElementsAre(2, 4));
  EXPECT_THAT(result_of(model, {1}), ElementsAre(-2));
}

TEST_F(Linking, AnInputOverridesItsDefault) {
  const OnnxModel model =
      load("g (float[N] x, float[1] w) => (float[N] y) <float[1] w = {10}> { y = Add(x, w) }");
  EXPECT_THAT(result_of(model, {1}), ElementsAre(11));
  EXPECT_THAT(elements(run_by_reference(model, {floats({1}), floats({2})})[0]), ElementsAre(3));
  EXPECT_THAT([&] { lower_for(model, {}); }, FailsWith("input \"x\" is missing"));
}

TEST(Manual, ListsEveryOperator) {
  std::stringstream manual;
  manual << std::ifstream(INGOT_SOURCE_DIR "/docs/onnx.md").rdbuf();
  for (const auto& [name, op] : operator_table()) {
    const std::string word = std::format("`{}`", name.substr(name.rfind('.') + 1));
    EXPECT_NE(manual.str().find(word), std::string::npos) << name;
  }
}

}  // namespace
}  // namespace ingot
