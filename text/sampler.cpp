// Temperature, top-k and top-p, in that order, sorting only the candidates that can matter.
#include "text/sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace ingot {
namespace {

// The finaliser of SplitMix64. Hashing a counter gives each draw a stream of its own.
uint64_t scramble(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

void SamplingOptions::check() const {
  if (!std::isfinite(temperature) || temperature < 0) {
    fail("expected a temperature of 0 or more, found {}", temperature);
  }
  if (std::isnan(top_p) || top_p <= 0 || top_p > 1) {
    fail("expected a top-p above 0 and at most 1, found {}", top_p);
  }
}

int32_t Sampler::draw(std::span<const float> logits, const SamplingOptions& options,
                      uint64_t prompt, uint64_t step) {
  const float largest = std::ranges::max(logits);
  candidates_.clear();
  for (int32_t id = 0; const float logit : logits) {
    const float weight = std::exp((logit - largest) / options.temperature);
    if (std::isnan(weight)) fail("the model's logits are not numbers");
    candidates_.push_back({weight, id++});
  }
  const auto rank = [](const Candidate& x) { return std::pair(-x.weight, x.id); };
  const auto total_weight = [&] {
    double total = 0;
    for (const Candidate& candidate : candidates_) total += candidate.weight;
    return total;
  };
  // Keeps the candidates up to the one at which the running sum passes `mass`.
  const auto cut_at = [&](double mass) {
    size_t count = 0;
    while (count + 1 < candidates_.size() && (mass -= candidates_[count].weight) >= 0) ++count;
    candidates_.resize(count + 1);
  };

  if (options.top_k > 0 && options.top_k < candidates_.size()) {
    std::ranges::partial_sort(
        candidates_, candidates_.begin() + static_cast<ptrdiff_t>(options.top_k), {}, rank);
    candidates_.resize(options.top_k);
  }
  if (options.top_p < 1) {
    const double total = total_weight();
    // All the candidates below this together weigh less than what top-p leaves out.
    const double floor = total * (1 - options.top_p) / static_cast<double>(candidates_.size());
    std::erase_if(candidates_, [&](const Candidate& x) { return x.weight < floor; });
    std::ranges::sort(candidates_, {}, rank);
    cut_at(total * options.top_p);
  }
  const uint64_t bits = scramble(scramble(scramble(options.seed) + prompt) + step);
  cut_at(total_weight() * static_cast<double>(bits >> 11) * 0x1p-53);
  return candidates_.back().id;
}

}  // namespace ingot
