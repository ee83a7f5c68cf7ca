// Seeded combinations of Attention's sizes, bands, biases and rules, against the reference.
#include "ops/attention.h"

#include <gtest/gtest.h>

#include <limits>

#include "ops/cpu/cpu_backend.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

class RandomAttention : public testing::TestWithParam<int> {
 protected:
  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  bool sometimes() { return between(0, 2) == 0; }
  float hidden() {
    return std::array{-INFINITY, std::numeric_limits<float>::lowest(), -1e30F}[between(0, 2)];
  }

  // Each row of the bias hides one run of keys, which is often its neighbour's too.
  void hide_runs(const Tensor& bias, int64_t keys) {
    const float value = hidden();
    int64_t first = 0;
    int64_t end = 0;
    for (int64_t start = 0; start < bias.count(); start += keys) {
      if (start == 0 || between(0, 15) == 0) {
        first = sometimes() ? 0 : between(0, keys);
        end = sometimes() ? keys : between(first, keys);
      }
      std::fill_n(bias.as<float>() + start + first, end - first, value);
    }
  }

 private:
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
};

TEST_P(RandomAttention, FollowsTheRule) {
  Sketch g;
  Attention op{.batch = 1, .queries = g.s, .keys = g.t, .kv_heads = between(1, 2)};
  op.heads = op.kv_heads * between(1, 3);
  op.head_size = between(1, 20);
  op.value_size = sometimes() ? between(1, 70) : 3;
  Values inputs;
  const auto operand = [&](const Dim& rows, int64_t heads, int64_t size) {
    inputs.push_back(g.input({rows, heads, size}));
    return Attention::Strides{0, 0, size, heads * size, 1};
  };
  op.query = operand(g.s, op.heads, op.head_size);
  op.key = operand(g.t, op.kv_heads, op.head_size);
  op.value = operand(g.t, op.kv_heads, op.value_size);
  const int64_t queries = between(1, 40);
  const int64_t keys = sometimes() ? between(1, 70) : between(490, 1100);
  // Bands often end near a multiple of 512, where a tile's rows part ways.
  const int64_t edge = sometimes() ? between(-20, keys) : 512 * between(0, 2) - between(0, 40);
  if (!sometimes()) op.band_high = edge;
  if (sometimes()) op.band_low = edge - (sometimes() ? between(-2, 5) : between(0, 600));
  op.rule = {.scale = sometimes() ? -0.5F : 1,
             .softcap = sometimes() ? 2.0F : 0,
             .outside = hidden(),
             .outside_replaces = sometimes(),
             .zero_empty_rows = sometimes()};
  if (!sometimes()) {
    const bool by_query = sometimes();
    op.bias = {0, 0, 0, by_query ? g.t : 0, 1};
    inputs.push_back(g.input({by_query ? g.s : 1, g.t}));
  }
  g.output(op, inputs);
  const Sample sample = g.sample({queries, keys});
  if (op.bias) hide_runs(sample.inputs[Attention::kBiasInput], keys);

  const bool exact = GetParam() % 2 == 0;
  const BackendOptions options{exact ? Precision::exact : Precision::high, 1};
  check_samples({[&] { return make_cpu_backend(options); }, exact ? 1e-5 : 2e-2}, g.graph,
                {{sample}});
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomAttention, testing::Range(0, 120));

}  // namespace
}  // namespace ingot::cases
