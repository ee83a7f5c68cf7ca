// The narrow levels: which nodes they touch, what they keep, and that results repeat bit for bit.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "ops/cpu/cpu_backend.h"
#include "ops/cpu/linear_layer.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

using testing::Contains;
using testing::ElementsAre;

struct Model {
  Model(BackendOptions options, const Layers& layers, bool probed = true)
      : backend(make_cpu_backend(options)) {
    build_layers(g, layers);
    std::vector<Sample> samples = g.samples({{32, 0}, {32, 0}});
    samples[0].pages = {0};
    samples[1].pages = {1};
    const HostBatch probe(g.graph, samples);
    const Batch batch = probe.batch();
    compiled.emplace(*backend, g.graph, probed ? &batch : nullptr);
  }

  std::set<std::string> kernels_of(std::string_view op) const {
    std::set<std::string> names;
    for (const Value node : g.graph.nodes()) {
      if (node->op && node->op->name() == op) names.insert(compiled->program->kernel_of(node));
    }
    return names;
  }

  Sketch g;
  std::unique_ptr<Backend> backend;
  std::optional<Compiled> compiled;
};

bool same_bits(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.bytes(), b.bytes());
}

TEST(Precision, EachLevelHasItsArithmetic) {
  const Model exact({Precision::exact}, {});
  EXPECT_THAT(exact.kernels_of("MatMul"), ElementsAre("packed f32"));
  EXPECT_THAT(exact.kernels_of("Attention"), ElementsAre("tiled f32"));
  const Model high({Precision::high}, {});
  EXPECT_THAT(high.kernels_of("MatMul"), ElementsAre("packed int16"));
  EXPECT_THAT(high.kernels_of("Attention"), ElementsAre("tiled int16"));
  EXPECT_THAT(Model({Precision::fast}, {}).kernels_of("MatMul"), Contains("packed int8"));
  EXPECT_THAT(Model({Precision::fast}, {}, false).kernels_of("MatMul"),
              ElementsAre("packed int16"));
}

TEST(Precision, ALayerWithoutAttentionStaysExact) {
  Sketch g;
  g.output(MatMul{}, {g.input({g.s, 64}), g.weights(64, 64)});
  const auto backend = make_cpu_backend({Precision::fast});
  EXPECT_EQ(Compiled(*backend, g.graph).program->kernel_of(g.graph.outputs[0]), "packed f32");
}

class EachLevel : public testing::TestWithParam<Precision> {};

TEST_P(EachLevel, AResultDependsOnNeitherBatchNorThreads) {
  for (const Layers& layers : {Layers{}, Layers{.causal = true, .gated = true}}) {
    Model one({GetParam(), 1}, layers);
    const Model five({GetParam(), 5}, layers);
    const std::vector<Sample> samples = one.g.samples({{7, 0}, {601, 0}, {1, 0}, {130, 0}});
    const auto together = five.compiled->run(samples);
    for (size_t i = 0; i < samples.size(); ++i) {
      EXPECT_TRUE(same_bits(one.compiled->run({samples[i]})[0][0], together[i][0])) << i;
      EXPECT_TRUE(same_bits(five.compiled->run({samples[i]})[0][0], together[i][0])) << i;
    }
  }
}

TEST_P(EachLevel, SingleStepsRepeatThePromptsArithmetic) {
  Model model({GetParam(), 2}, {.causal = true, .cached = true, .gated = true});
  constexpr int64_t kLength = 540;
  Sample whole = model.g.sample({kLength, 0});
  whole.pages = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  const Tensor expected = model.compiled->run({whole})[0][0];
  for (int64_t past = 0, step = 0; past < kLength; past += step) {
    step = past == 70 ? 431 : 1;
    const Sample part{
        {step, past}, {rows_of(whole.inputs[0], past, step)}, {9, 8, 7, 6, 5, 4, 3, 2, 1}};
    ASSERT_TRUE(same_bits(model.compiled->run({part})[0][0], rows_of(expected, past, step)))
        << past;
  }
}

TEST_P(EachLevel, NaNReachesTheResultAndDoesNotLingerInTheCache) {
  Model model({GetParam(), 2}, {.causal = true, .cached = true});
  Sample good = model.g.sample({5, 0});
  Sample bad = model.g.sample({60, 0});
  good.pages = bad.pages = {0};
  bad.inputs[0].set<double>(3, NAN);
  const Tensor expected = model.compiled->run({good})[0][0];
  const Tensor spoilt = model.compiled->run({bad})[0][0];
  EXPECT_TRUE(std::isnan(spoilt.get<double>(spoilt.count() - 1)));
  EXPECT_TRUE(same_bits(model.compiled->run({good})[0][0], expected));
}

INSTANTIATE_TEST_SUITE_P(Levels, EachLevel,
                         testing::Values(Precision::exact, Precision::high, Precision::fast));

// A row times itself is the largest sum that a product can reach.
TEST(Precision, IntegerSumsNeitherOverflowNorSaturate) {
  using namespace cpu;
  Sketch g;
  for (const int64_t depth : {1, 2, 63, 768, 20000}) {
    for (const Uniform range :
         {Uniform{1, 1}, {-1, 1}, {1e-25, 2e-25}, {1e14, 2e14}, {-3e21, 3e21}}) {
      const Tensor row = g.random(DType::f32, {1, depth}, range);
      Tensor column = row.clone();
      double expected = 0;
      for (int64_t k = 0; k < depth; ++k) {
        column.set(k, row.get<double>(k) / range.high);
        expected += row.get<double>(k) * column.get<double>(k);
      }
      const auto error = [&](const Encoding& encoding) {
        const Rows rows{row.as<float>(), 1, depth, depth};
        return multiply_once(rows, WeightMatrix::of_columns(column), encoding).get<double>(0) /
                   expected -
               1;
      };
      EXPECT_NEAR(error({Arithmetic::i16}), 0, 4e-3) << depth << " of up to " << range.high;
      EXPECT_NEAR(error({Arithmetic::i8, Balance(depth)}), 0, 2e-2)
          << depth << " of up to " << range.high;
    }
  }
}

}  // namespace
}  // namespace ingot::cases
