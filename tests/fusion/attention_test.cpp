// What the attention recogniser reads out of a graph, and what follows it: the cache and the rows.
#include "ops/attention.h"

#include "fusion/cache.h"
#include "fusion/fuse.h"
#include "fusion/select_rows.h"
#include "ops/matmul.h"
#include "tests/fusion/graphs.h"

namespace ingot {
namespace {

constexpr int64_t kHeads = 4, kSharedHeads = 2, kHeadSize = 3, kWidth = kHeads * kHeadSize;

// One layer with grouped heads, and a past that stacks keys and values.
class Layer : public testing::Test {
 protected:
  Value project(Value rows, int64_t columns) {
    return b.matmul(rows, b.constant(random_tensor(DType::f32, {kWidth, columns}, seed++)));
  }
  Value heads_of(int64_t count) {
    return b.swap_axes(b.reshape(project(x, count * kHeadSize), {1, fresh, count, kHeadSize}), 1,
                       2);
  }
  Value appended(int which) {
    return b.concat({b.squeeze(b.slice(past, 0, which, 1), 0), heads_of(kSharedHeads)}, 2);
  }
  Value repeated(Value shared) {
    const Value wide = b.expand(b.unsqueeze(shared, 2), {kHeads / kSharedHeads, 1, 1});
    return b.reshape(wide, {1, kHeads, earlier + fresh, kHeadSize});
  }
  // Whether key position - query position is at most `limit`.
  Value within(int64_t limit) {
    return b.apply(Function::less_or_equal,
                   {b.range(0, earlier + fresh), b.unsqueeze(b.range(earlier + limit, fresh), 1)});
  }
  Value hide_unless(Value visible, Value scores, double fill) {
    return b.apply(Function::where, {visible, scores, b.scalar(DType::f32, fill)});
  }

  template <class Mask>
  const Attention& fused(const Mask& mask, bool swap_presents = false) {
    const Value keys = appended(0);
    const Value values = appended(1);
    const Value scores = b.matmul(heads_of(kHeads), b.swap_axes(repeated(keys), 2, 3));
    const Value weights = b.add(Softmax{3}, {mask(b.apply(Function::divide, scores, 8))});
    const Value mixed = b.swap_axes(b.matmul(weights, repeated(values)), 1, 2);
    Values presents{b.unsqueeze(keys, 0), b.unsqueeze(values, 0)};
    if (swap_presents) std::swap(presents[0], presents[1]);
    graph.outputs = {
        b.apply(Function::add, {project(b.reshape(mixed, {1, fresh, kWidth}), kWidth), x}),
        b.concat(presents, 0)};

    const std::vector<std::vector<int64_t>> sizes{{5, 3, 2}, {1, 0, 1}, {1, 7, 1}, {9, 0, 3}};
    std::vector<Tensor> expected;
    expected.reserve(sizes.size());
    for (const auto& bindings : sizes) expected.push_back(run(graph, bindings));
    EXPECT_TRUE(fuse(graph).empty());
    for (size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_TRUE(graph.facts.hold(sizes[i]));
      expect_close(run(graph, sizes[i]), expected[i]);
    }
    return *nodes_of<Attention>(graph).at(0)->as<Attention>();
  }
  const Attention& fused_causal(bool swap_presents = false) {
    return fused([&](Value s) { return hide_unless(within(0), s, -INFINITY); }, swap_presents);
  }

  int seed = 100;
  Graph graph;
  Builder b{graph};
  Dim fresh = graph.facts.add_symbol("fresh", 5);
  Dim earlier = graph.facts.add_symbol("earlier", 3);
  Dim wanted = graph.facts.add_symbol("wanted", 2);
  Value x = graph.add_input("x", DType::f32, {1, fresh, kWidth});
  Value past = graph.add_input("past", DType::f32, {2, 1, kSharedHeads, earlier, kHeadSize});
};

TEST_F(Layer, HeadsAndCausalityAreReadFromTheGraph) {
  const Attention& attention = fused_causal();
  EXPECT_EQ(attention.heads, kHeads);
  EXPECT_EQ(attention.kv_heads, kSharedHeads);
  EXPECT_EQ(attention.band_high, earlier);
  EXPECT_EQ(attention.mask_class(), "causal");
  EXPECT_EQ(nodes_of<MatMul>(graph).size(), 2U);
}

TEST_F(Layer, ASlidingWindowIsABand) {
  const Attention& attention = fused([&](Value scores) {
    const Value recent = b.apply(Function::logical_not, {within(-3)});
    return hide_unless(b.apply(Function::logical_and, {within(0), recent}), scores, -1e4);
  });
  EXPECT_EQ(attention.band_low, earlier - 2);
  EXPECT_EQ(attention.mask_class(), "window");
}

TEST_F(Layer, AMildPenaltyIsNotAMask) {
  EXPECT_EQ(fused([&](Value s) { return hide_unless(within(0), s, -5); }).mask_class(),
            "bias + gate");
}

TEST_F(Layer, ARowWithNoVisibleKeyFollowsTheGraph) {
  EXPECT_EQ(fused([&](Value s) { return hide_unless(within(-2), s, -1e9); }).mask_class(),
            "causal");
}

TEST_F(Layer, ATanhOfTheScoresIsASoftCap) {
  const Attention& attention = fused([&](Value scores) {
    return b.apply(Function::multiply, b.apply(Function::tanh, {scores}), 2);
  });
  EXPECT_EQ(attention.rule.softcap, 2);
}

TEST_F(Layer, AStackedPastBecomesTheCache) {
  fused_causal();
  EXPECT_EQ(keep_cache_as_state(graph, {past}), std::nullopt);
  const Value node = nodes_of<Attention>(graph).at(0);
  EXPECT_EQ(node->as<Attention>()->cache_layer, 0);
  EXPECT_EQ(node->inputs, Values(3, nodes_of<MatMul>(graph)[0]));
}

TEST_F(Layer, APresentThatIsNotThePastExtendedIsNoCache) {
  fused_causal(true);
  EXPECT_NE(keep_cache_as_state(graph, {past}), std::nullopt);
}

TEST_F(Layer, RowsAreSelectedBeforeTheLastProjection) {
  fused_causal();
  graph.outputs.pop_back();
  const std::vector<int64_t> sizes{5, 3, 2};
  const Value indices = graph.add_input("rows", DType::i64, {wanted});
  const Value whole = graph.outputs[0];
  graph.outputs = {b.gather(b.squeeze(whole, 0), indices, 0)};
  const Tensor expected = run(graph, sizes);
  graph.outputs = {whole};
  graph.outputs = {select_rows(b, whole, fresh, indices)};
  graph.prune();
  expect_close(run(graph, sizes), expected);
  EXPECT_EQ(nodes_of<MatMul>(graph).back()->shape, (Shape{wanted, kWidth}));
  EXPECT_EQ(nodes_of<MatMul>(graph).size(), 2U);
}

}  // namespace
}  // namespace ingot
