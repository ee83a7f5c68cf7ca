// The penalty, temperature, top-k, top-p and min-p, in that order, in time linear in the
// vocabulary.
#include "text/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ops/cpu/simd/routines.h"
#include "runtime/error.h"

namespace ingot {
namespace {

using cpu::routines;

// The finaliser of SplitMix64. Hashing a counter gives each draw a stream of its own.
uint64_t scramble(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

size_t largest_of(std::span<const float> numbers) {
  return routines().arg_max(numbers.data(), std::ssize(numbers));
}

double sum_of(std::span<const float> numbers) {
  return routines().sum(numbers.data(), std::ssize(numbers));
}

// Where the running sum passes `mass`. Should rounding let it fall short, the last positive weight.
size_t place_of(std::span<const float> weights, double mass) {
  constexpr size_t kBlock = 256;
  size_t place = 0;
  for (; place + kBlock < weights.size(); place += kBlock) {
    const double block = sum_of(weights.subspan(place, kBlock));
    if (block > mass) break;
    mass -= block;
  }
  while (place + 1 < weights.size() && (mass -= weights[place]) >= 0) ++place;
  while (place > 0 && weights[place] == 0) --place;
  return place;
}

// Eight to each power of two, rising with the probability.
constexpr size_t bin_of(float probability) { return std::bit_cast<uint32_t>(probability) >> 20; }

}  // namespace

void SamplingOptions::check() const {
  if (!std::isfinite(temperature) || temperature < 0) {
    fail("expected a temperature of 0 or more, found {}", temperature);
  }
  if (std::isnan(top_p) || top_p <= 0 || top_p > 1) {
    fail("expected a top-p above 0 and at most 1, found {}", top_p);
  }
  if (std::isnan(min_p) || min_p < 0 || min_p > 1) {
    fail("expected a min-p from 0 to 1, found {}", min_p);
  }
  if (!std::isfinite(repetition_penalty) || repetition_penalty <= 0) {
    fail("expected a repetition penalty above 0, found {}", repetition_penalty);
  }
}

int32_t Sampler::draw(std::span<const float> logits, std::span<const int32_t> seen,
                      const SamplingOptions& options, uint64_t prompt, uint64_t step) {
  if (std::isnan(sum_of(logits))) fail("the model's logits are not numbers");
  if (options.repetition_penalty != 1) logits = penalised(logits, seen, options.repetition_penalty);
  if (options.is_greedy()) return static_cast<int32_t>(largest_of(logits));

  // Until something is dropped there are no candidates, and weights go by id.
  candidates_.clear();
  const auto copy_weights = [&] {
    weights_.resize(candidates_.size());
    std::ranges::transform(candidates_, weights_.begin(), &Candidate::weight);
  };
  if (options.top_k > 0 && options.top_k < logits.size()) {
    keep_largest(logits, options.top_k);
    copy_weights();
    logits = weights_;
  }
  weigh(logits, options.temperature);
  if (options.top_p < 1 || options.min_p > 0) {
    // All the weights below this together are less than what top-p leaves out.
    const float negligible = (1 - options.top_p) / static_cast<float>(weights_.size());
    const float largest = weights_[largest_of(weights_)];
    keep_at_least(std::clamp(negligible, options.min_p * largest, largest));
    if (options.top_p < 1) keep_nucleus(options.top_p);
    copy_weights();
  }
  const uint64_t bits = scramble(scramble(scramble(options.seed) + prompt) + step);
  const size_t place =
      place_of(weights_, sum_of(weights_) * static_cast<double>(bits >> 11) * 0x1p-53);
  return candidates_.empty() ? static_cast<int32_t>(place) : candidates_[place].id;
}

std::span<const float> Sampler::penalised(std::span<const float> logits,
                                          std::span<const int32_t> seen, float penalty) {
  logits_.assign(logits.begin(), logits.end());
  for (const int32_t id : seen) {
    if (id >= std::ssize(logits)) continue;
    logits_[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  return logits_;
}

// Gathers what beats the worst of the best so far, and halves the list whenever it is full.
void Sampler::keep_largest(std::span<const float> logits, size_t count) {
  const auto cut = [&] {
    std::nth_element(candidates_.begin(), candidates_.begin() + static_cast<ptrdiff_t>(count - 1),
                     candidates_.end());
    candidates_.resize(count);
    return candidates_.back().weight;
  };
  const auto add = [&](size_t id) {
    candidates_.push_back({logits[id], static_cast<int32_t>(id)});
  };
  for (size_t id = 0; id < count; ++id) add(id);
  float worst = cut();
  for (size_t id = count; id < logits.size(); ++id) {
    if (logits[id] <= worst) continue;
    add(id);
    if (candidates_.size() == 2 * count) worst = cut();
  }
  cut();
  // In order of id, a seed's token does not depend on how the library selects.
  std::ranges::sort(candidates_, {}, &Candidate::id);
}

// Sets the weights to probabilities. `logits` may be the weights themselves.
void Sampler::weigh(std::span<const float> logits, float temperature) {
  const float largest = logits[largest_of(logits)];
  if (!std::isfinite(largest)) fail("the largest logit is {}", largest);
  const int64_t count = std::ssize(logits);
  weights_.resize(count);
  float* weights = weights_.data();
  routines().mapper(Function::subtract)(logits.data(), 1, &largest, 0, weights, count);
  routines().mapper(Function::divide)(weights, 1, &temperature, 0, weights, count);
  routines().softmax(weights, weights, count, false);
}

void Sampler::keep_at_least(float least) {
  const bool by_id = candidates_.empty();
  // It keeps its size, since growing would clear it each time.
  if (sieve_.size() < weights_.size()) sieve_.resize(weights_.size());
  const std::span<const float> weights = weights_;
  Candidate* end = sieve_.data();
  for (size_t i = 0; i < weights.size(); ++i) {
    const float weight = weights[i];
    *end = {weight, by_id ? static_cast<int32_t>(i) : candidates_[i].id};
    end += weight >= least ? 1 : 0;
  }
  candidates_.assign(sieve_.data(), end);
}

// Keeps the fewest best candidates that reach `mass`. Only the bin in which they end is sorted.
void Sampler::keep_nucleus(double mass) {
  std::array<double, bin_of(2)> bins{};
  for (const Candidate& each : candidates_) bins[bin_of(each.weight)] += each.weight;
  size_t bin = bins.size() - 1;
  while (bin > 0 && bins[bin] < mass) mass -= bins[bin--];
  border_.clear();
  for (const Candidate& each : candidates_) {
    if (bin_of(each.weight) == bin) border_.push_back(each);
  }
  std::sort(border_.begin(), border_.end());
  for (const Candidate& last : border_) {
    mass -= last.weight;
    if (mass > 0 && &last != &border_.back()) continue;
    std::erase_if(candidates_, [&](const Candidate& each) { return last < each; });
    return;
  }
}

}  // namespace ingot
