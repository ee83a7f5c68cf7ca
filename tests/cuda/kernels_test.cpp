// What the shared cases do not reach: this backend's own fusions, tiles and arithmetic.
#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "runtime/error.h"
#include "runtime/reference.h"
#include "tests/cuda/backends.h"

namespace ingot::cases {
namespace {

using testing::HasSubstr;
using testing::Not;

const Subject kHigh = cuda_subject(Precision::high);
const Subject kExact = cuda_subject(Precision::exact);

// One head, whose queries, keys and values are all rows of `width`.
Attention one_head(const Dim& queries, const Dim& keys, int64_t width) {
  const Attention::Strides rows{0, 0, 0, width, 1};
  return {1, queries, keys, 1, 1, width, width, rows, rows, rows};
}

// An input of [1, s, width] that has passed through attention, so that linear layers on it narrow.
Value attended(Sketch& g, int64_t width) {
  const Value x = g.input({1, g.s, 8});
  const Value mixed = g.reshape(g.add(one_head(g.s, g.s, 8), {x, x, x}), x->shape);
  return g.add(Concat{2}, {mixed, g.input({1, g.s, width - 8})});
}

std::string kernel_of(const Subject& subject, Sketch& g, Value node) {
  const auto backend = subject.make_backend();
  const HostBatch memory(g.graph, g.samples({{9, 1}}));
  const Batch probe = memory.batch();
  return Compiled(*backend, g.graph, &probe).program->kernel_of(node);
}

// Each tile of multiply_few_rows, and cuBLASLt beyond them.
void check_row_counts(Sketch& g) {
  check_samples(
      kHigh, g.graph,
      {g.samples({{1, 0}}), g.samples({{3, 0}, {4, 0}}), g.samples({{13, 0}}), g.samples({{29, 0}}),
       g.samples({{50, 0}}), g.samples({{70, 0}, {0, 0}, {71, 0}})});
}

class NarrowLinear : public testing::TestWithParam<std::pair<int64_t, int64_t>> {};

TEST_P(NarrowLinear, EveryEpilogueAndEveryKindOfReader) {
  const auto [depth, columns] = GetParam();
  Sketch g;
  const Value x = attended(g, depth);
  const auto linear = [&](MatMul op) {
    const int64_t outputs = op.gated ? 2 * columns : columns;
    Values inputs{x, g.weights(depth, outputs)};
    if (op.has_bias) inputs.push_back(g.constant({outputs}));
    if (op.has_residual) inputs.push_back(g.input({1, g.s, columns}));
    return g.add(op, inputs);
  };
  for (const MatMul& op : {MatMul{},
                           {0.5F, true, Activation::none, false, true},
                           {1, true, Activation::gelu_erf},
                           {1, true, Activation::gelu_tanh},
                           {1, false, Activation::relu, false, true},
                           {2, true, Activation::silu, true, true}}) {
    // Read in f32, in f16, by a norm, and in all three ways.
    const Value all = linear(op);
    g.graph.outputs.insert(g.graph.outputs.end(), {linear(op), all});
    for (const Value y : {linear(op), all}) g.output(MatMul{}, {y, g.weights(columns, 16)});
    for (const Value y : {linear(op), all})
      g.output(LayerNorm{.has_beta = true}, {y, g.constant({columns})});
  }
  check_row_counts(g);
}

INSTANTIATE_TEST_SUITE_P(Sizes, NarrowLinear,
                         testing::Values(std::pair{72, 40}, std::pair{24, 37}, std::pair{27, 16}));

TEST(NarrowLinear, TakesOnTheNormBeforeIt) {
  Sketch g;
  for (const int64_t width : {24, 1000}) {
    const auto normalised = [&](Value x, bool centred) {
      return g.add(LayerNorm{1e-5F, centred, true, true},
                   {x, g.constant({width}), g.constant({width})});
    };
    // After an input, a layer on few rows, and a layer on cuBLASLt.
    for (const Value x :
         {attended(g, width), g.add(MatMul{}, {attended(g, 16), g.weights(16, width)}),
          g.add(MatMul{}, {attended(g, 9), g.weights(9, width)})}) {
      const Value norm = normalised(x, width == 24);
      const Value inner = g.add(MatMul{}, {norm, g.weights(width, 40)});
      g.output(MatMul{.has_residual = true}, {inner, g.weights(40, width), norm});
      g.output(MatMul{}, {norm, g.weights(width, 8)});
    }
  }
  const Value norm = g.add(LayerNorm{}, {attended(g, 16)});
  g.output(MatMul{.has_residual = true}, {norm, g.weights(16, 16), norm});
  check_row_counts(g);
}

TEST(NarrowLinear, DeepAndWideMatrices) {
  Sketch g;
  g.output(MatMul{}, {attended(g, 3400), g.weights(3400, 24)});
  g.output(MatMul{}, {attended(g, 16), g.weights(16, 7001)});
  check_row_counts(g);
}

TEST(Attention, EveryTileWidth) {
  Sketch g;
  for (const int64_t width : {8, 40, 96, 128, 256}) {
    const Value x = g.input({1, g.s, width});
    Attention op = one_head(g.s, g.s, width);
    op.rule.scale = 0.2F;
    g.output(op, {x, x, x});
    op.bias = {0, 0, 0, 0, 1};
    g.output(op, {x, x, x, g.input({g.s})});
  }
  check_ragged(kHigh, g, 140);
}

TEST(Attention, BlocksSplitOneQuerysKeys) {
  Sketch g;
  const Value query = g.input({1, 1, 64});
  const Value keys = g.input({1, g.t, 64});
  Attention op = one_head(1, g.t, 64);
  g.output(op, {query, keys, keys});
  op.band_high = -1;  // so it needs the keys outside
  op.rule.outside = -1e4F;
  g.output(op, {query, keys, keys});
  for (const Subject& subject : {kExact, kHigh}) {
    check_samples(subject, g.graph, {g.samples({{0, 3000}}), g.samples({{0, 2100}, {0, 1}})});
  }
}

TEST(Attention, SplitStepsExtendALongCache) {
  constexpr int64_t kPrompt = 1100, kSteps = 3, kWidth = 64;
  Sketch whole, stepped;
  const Value all = whole.input({1, whole.s, kWidth});
  Attention op = one_head(kSteps, whole.s, kWidth);
  op.query.offset = kPrompt * kWidth;
  op.band_high = kPrompt;
  op.rule.scale = 0.1F;
  whole.output(op, {all, all, all});
  const Sample text = whole.sample({kPrompt + kSteps, 0});
  const Tensor expected = evaluate_reference(whole.graph, text.inputs, text.sizes)[0];

  const Value fresh = stepped.input({1, stepped.s, kWidth});
  op = one_head(stepped.s, stepped.s + stepped.t, kWidth);
  op.band_high = stepped.t;
  op.rule.scale = 0.1F;
  op.cache_layer = 0;
  stepped.output(op, {fresh, fresh, fresh});
  const auto backend = kHigh.make_backend();
  const Compiled compiled(*backend, stepped.graph);
  std::vector<int32_t> pages(kPrompt / kPageTokens + 1);
  std::iota(pages.rbegin(), pages.rend(), 0);
  const auto rows = [](Tensor tensor, int64_t first, int64_t count) {
    tensor.shape[1] = count;
    tensor.data += first * kWidth * sizeof(float);
    return tensor;
  };
  compiled.run({{{kPrompt, 0}, {rows(text.inputs[0], 0, kPrompt)}, pages}});
  for (int64_t step = 0; step < kSteps; ++step) {
    const Sample next{{1, kPrompt + step}, {rows(text.inputs[0], kPrompt + step, 1)}, pages};
    require_close(compiled.run({next})[0][0], rows(expected, step, 1), kHigh.tolerance);
  }
  EXPECT_THAT([&] { compiled.run({{{1, kPrompt}, {rows(text.inputs[0], 0, 1)}, {0}}}); },
              testing::ThrowsMessage<Error>(HasSubstr("pages cannot hold")));
}

TEST(Embeddings, AreSummedInOneKernel) {
  Sketch g;
  const auto add = [&](Value a, Value b) { return g.add(Elementwise{Function::add}, {a, b}); };
  const Value words =
      g.add(Gather{0}, {g.constant({50, 24}), g.input({1, g.s}, DType::i64, {-50, 49})});
  const Value types =
      g.add(Gather{0}, {g.constant({2, 24}), g.input({1, g.s}, DType::i32, {0, 1})});
  const Value places = g.view(g.constant({160, 24}), {g.s, 24}, {24, 1}, g.t * 24);
  const Value sum = add(g.constant({24}), add(add(words, types), places));
  g.graph.outputs = {sum, add(sum, g.input({1, g.s, 1}))};
  check_ragged(kExact, g);
  EXPECT_EQ(kernel_of(kExact, g, sum), "sum_rows");
  for (const Value part : {words, types, places})
    EXPECT_EQ(kernel_of(kExact, g, part), "part of its reader");
}

TEST(Overflow, WidensOnlyTheLayersThatNeedIt) {
  Sketch g;
  const Value first = g.add(MatMul{}, {attended(g, 16), g.weights(16, 32)});
  const Value huge =
      g.add(MatMul{.scale = 3e5F, .activation = Activation::relu}, {first, g.weights(32, 32)});
  const Value reader = g.add(MatMul{.scale = 1e-5F}, {huge, g.weights(32, 16)});
  const Value heavy = g.add(MatMul{.scale = 1e-6F}, {reader, g.constant({16, 16}, {-1e6, 1e6})});
  const Value last = g.add(MatMul{}, {heavy, g.weights(16, 16)});
  Attention op = one_head(g.s, g.s, 32);
  op.rule.scale = 1e-11F;
  const Value attention = g.add(op, {huge, huge, huge});
  g.graph.outputs = {last, attention};
  check_ragged(kHigh, g);
  for (const Value node : {reader, heavy, attention})
    EXPECT_THAT(kernel_of(kHigh, g, node), HasSubstr("would overflow"));
  for (const Value node : {first, last})
    EXPECT_THAT(kernel_of(kHigh, g, node), Not(HasSubstr("would overflow")));
}

TEST(Fallback, SaysThatItRunsOnTheCpuAndWhy) {
  Sketch g;
  g.output(Elementwise{Function::exp}, {g.input({g.s}, DType::f64)});
  EXPECT_EQ(kernel_of(kExact, g, g.graph.outputs[0]),
            "reference on the CPU: no CUDA kernel for float64");
}

TEST(Sessions, RunTogetherOnOneProgram) {
  Sketch g;
  build_layers(g, {.count = 1});
  const auto backend = kHigh.make_backend();
  const Compiled compiled(*backend, g.graph);
  std::vector<Sample> samples = g.samples({{3, 0}, {20, 0}, {45, 0}, {3, 0}, {90, 0}});
  const auto expected = compiled.run(samples);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      const auto workspace = backend->make_workspace();
      const auto runner = compiled.program->start(*workspace);
      for (size_t s = 0; s < samples.size(); ++s) {
        const HostBatch memory(g.graph, {samples[s]});
        runner->run(memory.batch());
        EXPECT_NO_THROW(require_close(memory.results()[0][0], expected[s][0], kHigh.tolerance));
      }
    });
  }
}

TEST(Profile, TimesTheNodesInOrder) {
  Sketch g;
  build_layers(g, {.count = 1});
  const auto backend = kHigh.make_backend();
  const Compiled compiled(*backend, g.graph);
  const HostBatch memory(g.graph, g.samples({{5, 0}}));
  std::vector<NodeTime> profile;
  compiled.runner->run(memory.batch(), &profile);
  ASSERT_GE(profile.size(), 5);
  for (size_t i = 1; i < profile.size(); ++i) {
    EXPECT_GT(profile[i].node->id, profile[i - 1].node->id);
    EXPECT_GT(profile[i].seconds, 0);
  }
}

}  // namespace
}  // namespace ingot::cases
