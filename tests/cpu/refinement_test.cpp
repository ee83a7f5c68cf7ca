// Rows that a linear layer multiplies more finely: short texts, and rows with a huge value.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ops/cpu/cpu_backend.h"
#include "ops/cpu/linear_layer.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

// Of `count` elements from `first`.
double relative_error(const Tensor& found, const Tensor& expected, int64_t first, int64_t count) {
  double error = 0;
  double size = 0;
  for (int64_t i = first; i < first + count; ++i) {
    error += std::pow(found.get<double>(i) - expected.get<double>(i), 2);
    size += std::pow(expected.get<double>(i), 2);
  }
  return std::sqrt(error / size);
}

// Each text's error at `fast`, in one batch.
std::vector<double> errors_of(const Layers& layers, const std::vector<Sizes>& lengths) {
  Sketch g;
  build_layers(g, layers);
  const HostBatch probe(g.graph, g.samples({{32, 0}, {32, 0}}));
  const Batch batch = probe.batch();
  const std::vector<Sample> samples = g.samples(lengths);
  const auto exact = make_cpu_backend({Precision::exact});
  const auto expected = Compiled(*exact, g.graph).run(samples);
  const auto fast = make_cpu_backend({Precision::fast, 3});
  const auto found = Compiled(*fast, g.graph, &batch).run(samples);
  std::vector<double> errors(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    errors[i] = relative_error(found[i][0], expected[i][0], 0, expected[i][0].count());
  }
  return errors;
}

TEST(Refinement, OnlyAnEncodersShortTextsAreRefined) {
  const std::vector<Sizes> lengths{{10, 0}, {17, 0}, {1, 0}, {3, 0}, {200, 0}, {7, 0}};
  for (const bool gated : {false, true}) {
    const std::vector<double> errors = errors_of({.gated = gated}, lengths);
    const double plain = std::min(errors[1], errors[4]);
    for (const int text : {0, 2, 3, 5}) EXPECT_LT(errors[text], plain / 10) << text;
  }
  const std::vector<double> errors = errors_of({.causal = true}, lengths);
  EXPECT_GT(errors[0], errors[4] / 3);
}

TEST(Refinement, AShortTextThatIsNotFiniteSpoilsOnlyItself) {
  Sketch g;
  build_layers(g, {});
  const HostBatch probe(g.graph, g.samples({{32, 0}, {32, 0}}));
  const Batch batch = probe.batch();
  const auto backend = make_cpu_backend({Precision::fast, 2});
  const Compiled compiled(*backend, g.graph, &batch);
  const std::vector<Sample> samples = g.samples({{3, 0}, {4, 0}});
  const Tensor alone = compiled.run({samples[1]})[0][0];
  for (const double bad : {NAN, INFINITY}) {
    samples[0].inputs[0].set<double>(5, bad);
    const auto results = compiled.run(samples);
    EXPECT_TRUE(std::isnan(results[0][0].get<double>(0)));
    EXPECT_EQ(relative_error(results[1][0], alone, 0, alone.count()), 0);
  }
}

// Rows 1, 5 and 6 are a hundred times as large as the others.
TEST(Refinement, LargeRowsAreRefinedAsFarAsTheirMarksSay) {
  using namespace cpu;
  constexpr int64_t kRows = 14, kColumns = 150;
  Sketch g;
  for (const int64_t depth : {40, 768, 7000}) {
    const Tensor input = g.random(DType::f32, {kRows, depth});
    for (const int64_t row : {1, 5, 6}) {
      for (float& x : std::span(input.as<float>() + row * depth, depth)) x *= 100;
    }
    const Rows rows{input.as<float>(), kRows, depth, depth};
    const WeightMatrix matrix = WeightMatrix::of_columns(g.random(DType::f32, {kColumns, depth}));
    const Tensor expected = multiply_once(rows, matrix, {Arithmetic::i16});
    std::vector<float> scales;
    const Tensor plain = multiply_once(rows, matrix, {Arithmetic::i8, Balance(depth)}, &scales);
    const float limit = scales[0] * 10;
    const Tensor half =
        multiply_once(rows, matrix, {Arithmetic::i8, Balance(depth), {.activations = limit}});
    const Tensor both =
        multiply_once(rows, matrix, {Arithmetic::i8, Balance(depth), {.both = limit}});
    for (int64_t row = 0; row < kRows; ++row) {
      const auto error = [&](const Tensor& found) {
        return relative_error(found, expected, row * kColumns, kColumns);
      };
      if (row == 1 || row == 5 || row == 6) {
        EXPECT_LT(error(half), 0.9 * error(plain)) << depth;
        EXPECT_LT(error(both), error(plain) / 20) << depth;
      } else {
        EXPECT_EQ(error(half), error(plain));
        EXPECT_EQ(error(both), error(plain));
      }
    }
  }
}

// The huge value meets weights of zero, so all that it can do is to coarsen the others' steps.
TEST(Refinement, AHugeValueCoarsensOnlyItsOwnRunOfInt16) {
  using namespace cpu;
  constexpr int64_t kDepth = 1000, kColumns = 64, kRun = 384;
  Sketch g;
  const Tensor row = g.random(DType::f32, {1, kDepth});
  const Tensor columns = g.random(DType::f32, {kColumns, kDepth});
  for (int64_t column = 0; column < kColumns; ++column) {
    std::fill_n(columns.as<float>() + column * kDepth + kRun, kRun, 0.0F);
  }
  const auto product = [&] {
    return multiply_once({row.as<float>(), 1, kDepth, kDepth}, WeightMatrix::of_columns(columns),
                         {Arithmetic::i16});
  };
  const Tensor expected = product();
  row.set<double>(kRun + 5, 1e6);
  EXPECT_EQ(relative_error(product(), expected, 0, kColumns), 0);
}

}  // namespace
}  // namespace ingot::cases
