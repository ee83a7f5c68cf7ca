// The sampler against a plain one that sorts every token.
#include "text/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/error.h"

namespace ingot {
namespace {

std::vector<double> probabilities(std::vector<float> logits, const std::vector<int32_t>& seen,
                                  const SamplingOptions& options) {
  std::vector<int32_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  for (const int32_t id : order) {
    if (std::ranges::count(seen, id) == 0) continue;
    logits[id] *= logits[id] < 0 ? options.repetition_penalty : 1 / options.repetition_penalty;
  }
  std::ranges::stable_sort(order, std::greater(), [&](int32_t id) { return logits[id]; });
  if (options.top_k > 0) order.resize(std::min(order.size(), options.top_k));
  std::vector<double> weights(logits.size());
  for (const int32_t id : order) {
    weights[id] =
        std::exp(static_cast<double>(logits[id] - logits[order[0]]) / options.temperature);
  }
  double left = options.top_p * std::reduce(weights.begin(), weights.end());
  for (const int32_t id : order) {
    const bool kept = left > 0 && weights[id] >= options.min_p;
    left -= weights[id];
    if (!kept) weights[id] = 0;
  }
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& weight : weights) weight /= total;
  return weights;
}

TEST(Sampler, DrawsAsTheSortedDistributionDoes) {
  constexpr int kDraws = 2000;
  Sampler sampler;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&]<class T>(std::initializer_list<T> choices) {
      return choices.begin()[random() % choices.size()];
    };
    std::vector<float> logits(one_of({2, 37, 256, 700}));
    std::normal_distribution<float> normal(one_of({-90.0F, 0.0F}), one_of({0.1F, 3.0F}));
    const bool has_ties = random() % 3 == 0;
    for (float& logit : logits) logit = has_ties ? std::round(normal(random)) : normal(random);
    if (random() % 2 == 0) logits[random() % logits.size()] = -INFINITY;
    const std::vector<int32_t> seen{1, 0, 1};
    const SamplingOptions options{one_of({0.3F, 1.0F, 2.0F}),
                                  one_of({0U, 0U, 2U, 7U, 300U}),
                                  one_of({1.0F, 1.0F, 0.9137F, 0.3119F}),
                                  seed,
                                  one_of({0.0F, 0.0F, 0.2F}),
                                  one_of({1.0F, 2.0F})};
    const std::vector<double> expected = probabilities(logits, seen, options);
    std::vector<int> counts(logits.size());
    for (int step = 0; step < kDraws; ++step) {
      ++counts.at(sampler.draw(logits, seen, options, 0, step));
    }
    double surplus = 0;
    for (size_t id = 0; id < logits.size(); ++id) {
      ASSERT_TRUE(expected[id] > 0 || counts[id] == 0) << "seed " << seed << ", token " << id;
      ASSERT_TRUE(expected[id] * kDraws < 20 || counts[id] > 0) << "seed " << seed;
      // Kolmogorov and Smirnov's bound, exceeded once in 100,000 trials.
      surplus += static_cast<double>(counts[id]) / kDraws - expected[id];
      ASSERT_LT(std::abs(surplus), 2.5 / std::sqrt(kDraws)) << "seed " << seed;
    }
  }
}

TEST(Sampler, ExtremeOptionsGiveTheBestToken) {
  const std::vector<float> logits{-3e30F, 2, 7, 6.5F};
  Sampler sampler;
  for (const SamplingOptions& options : {SamplingOptions{.temperature = 1e-44F},
                                         {.temperature = 1, .top_p = 1e-30F},
                                         {.temperature = 1, .min_p = 1}}) {
    for (int step = 0; step < 50; ++step) EXPECT_EQ(sampler.draw(logits, {}, options, 0, step), 2);
  }
  EXPECT_EQ(sampler.draw(logits, std::vector{2, 9}, {.repetition_penalty = 1.2F}, 0, 0), 3);
}

TEST(Sampler, RefusesLogitsThatGiveNoDistribution) {
  for (const std::vector<float>& logits :
       {std::vector{1.0F, NAN, 2.0F}, {-INFINITY, -INFINITY, -INFINITY}, {0, INFINITY, 1}}) {
    for (const size_t top_k : {0, 2}) {
      EXPECT_THROW(Sampler().draw(logits, {}, {.temperature = 1, .top_k = top_k}, 0, 0), Error);
    }
  }
}

}  // namespace
}  // namespace ingot
