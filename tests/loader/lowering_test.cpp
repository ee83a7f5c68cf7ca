// What lowering promises beyond the right numbers: open sizes, f32 arithmetic and named errors.
#include <cmath>

#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "tests/loader/files.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using Lowered = ModelFiles;

template <class Definition>
Values nodes_of(const Graph& graph) {
  Values found = graph.nodes();
  std::erase_if(found, [](Value node) { return node->as<Definition>() == nullptr; });
  return found;
}

TEST_F(Lowered, AnErrorNamesTheNode) {
  onnx::ModelProto model = model_of("g (float[N] x, float[M] w) => (float y) { y = MatMul(x, w) }");
  model.mutable_graph()->mutable_node(0)->set_name("/layer/MatMul");
  EXPECT_THAT([&] { lower_for(load(model), {floats({1, 2}), floats({1, 2, 3})}); },
              FailsWith(R"(node "/layer/MatMul" (MatMul): )"));
}

TEST_F(Lowered, AnOutputMustHaveItsDeclaredType) {
  EXPECT_THAT(
      [&] { lower_for(load("g (float[N] x) => (int64[N] y) { y = Neg(x) }"), {floats({1})}); },
      FailsWith("output \"y\" is declared as int64, found float32"));
}

TEST_F(Lowered, ShapeArithmeticLeavesSizesOpen) {
  const OnnxModel model = load(R"(
      g (float[B, S, 6] x) => (float[B, S, 2] y)
      <int64[3] heads = {0, -1, 2}, int64[1] one = {1}, int64[1] end = {9223372036854775807},
       int64 axis = {1}, float zero = {0}, float step = {1}, int64[1] three = {3}> {
        split = Reshape(x, heads)
        shape = Shape(x)
        length = Gather(shape, axis)
        real = Cast <to = 1> (length)
        positions = Range(zero, real, step)
        column = Unsqueeze(positions, one)
        thirds = Slice(split, one, end, one, three)
        y = Add(thirds, column)
      })");
  const auto graph = lower_for(model, {Tensor::zeros(DType::f32, {2, 5, 6})});
  EXPECT_EQ(graph->outputs[0]->shape, (Shape{Dim::symbol(0), Dim::symbol(1), 2}));
  EXPECT_TRUE(graph->facts.hold(std::vector<int64_t>{1, 700}));
  EXPECT_THAT(nodes_of<ShapeOp>(*graph), testing::IsEmpty());
}

TEST_F(Lowered, HalfPrecisionIsCarriedAsFloat) {
  const OnnxModel model = load(R"(
      g (float16[N] x) => (float16[N] y, float[N] z) <float big = {70000}> {
        square = Mul(x, x)
        y = Sqrt(square)
        overflowed = CastLike(big, square)
        sum = Add(x, overflowed)
        z = Cast <to = 1> (sum)
      })");
  const auto results =
      run_by_reference(model, {Tensor::of_numbers(DType::f16, {1}, std::vector<double>{1000})});
  EXPECT_EQ(results[0].type, DType::f16);
  EXPECT_THAT(elements(results[0]), ElementsAre(1000));
  EXPECT_THAT(elements(results[1]), ElementsAre(INFINITY));
}

TEST_F(Lowered, AnIntegerProductThatIsCastRunsOnFloatWeights) {
  const OnnxModel model = load(R"(
      g (uint8[N, 2] x) => (float[N, 2] y) <int8[2, 2] w = {1, -2, 3, 4}> {
        sums = MatMulInteger(x, w)
        y = Cast <to = 1> (sums)
      })");
  const auto graph = lower_for(model, {Tensor::zeros(DType::u8, {3, 2})});
  EXPECT_EQ(graph->outputs[0]->type, DType::f32);
  EXPECT_TRUE(is_linear_layer(graph->outputs[0]));
}

TEST_F(Lowered, GroupQueryAttentionAppendsWhenEveryRowIsFull) {
  const OnnxModel model = load(R"(
      g (float[B, S, 16] x, float[B, 1, P, 4] past, int64[B, T] mask) => (float[B, S, 8] y)
      <int64[1] axis = {1}, int64 one = {1}> {
        shape = Shape(mask)
        ones = Expand(one, shape)
        lengths = ReduceSum(ones, axis)
        wide_last = Sub(lengths, one)
        last = Cast <to = 6> (wide_last)
        wide_total = Gather(shape, one)
        total = Cast <to = 6> (wide_total)
        y = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
            (x, "", "", past, past, last, total)
      })");
  const auto graph = lower_for(
      model, {Tensor::zeros(DType::f32, {2, 3, 16}), Tensor::zeros(DType::f32, {2, 1, 4, 4}),
              Tensor::zeros(DType::i64, {2, 7})});
  EXPECT_THAT(nodes_of<Scatter>(*graph), testing::IsEmpty());
  EXPECT_TRUE(graph->facts.hold(std::vector<int64_t>{5, 1, 5, 90, 5, 91}));
}

}  // namespace
}  // namespace ingot
