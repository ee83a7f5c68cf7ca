// Pools on the host, for what the device's readouts do not cover.
#include "text/pooling.h"

#include <algorithm>
#include <cmath>

namespace ingot {

void pool(Pooling pooling, std::span<const float> states, size_t skipped, std::span<float> vector) {
  const size_t width = vector.size(), tokens = states.size() / width;
  const auto row = [&](size_t token) { return states.subspan(token * width, width); };
  std::ranges::fill(vector, 0.0F);
  if (skipped >= tokens) {
    // As sentence-transformers does, but that its maximum over no tokens is not finite.
    if (pooling == Pooling::cls) std::ranges::copy(row(0), vector.begin());
    return;
  }
  if (pooling == Pooling::cls || pooling == Pooling::last || pooling == Pooling::max) {
    std::ranges::copy(row(pooling == Pooling::last ? tokens - 1 : skipped), vector.begin());
    for (size_t token = skipped + 1; pooling == Pooling::max && token < tokens; ++token) {
      std::ranges::transform(vector, row(token), vector.begin(), std::ranges::max);
    }
    return;
  }
  double total = 0;
  for (size_t token = skipped; token < tokens; ++token) {
    const auto weight = static_cast<float>(pooling == Pooling::weighted_mean ? token + 1 : 1);
    for (size_t i = 0; const float value : row(token)) vector[i++] += weight * value;
    total += weight;
  }
  if (pooling == Pooling::mean_sqrt_length) total = std::sqrt(total);
  for (float& value : vector) value /= static_cast<float>(total);
}

}  // namespace ingot
