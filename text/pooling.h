// The ways to make one vector of a text's token states.
#pragma once

#include <span>

namespace ingot {

enum class Pooling { mean, cls, max, last, mean_sqrt_length, weighted_mean };

// `states` has a row as wide as `vector` for each token, and at least one. The first `skipped`
// rows are left out.
void pool(Pooling pooling, std::span<const float> states, size_t skipped, std::span<float> vector);

}  // namespace ingot
