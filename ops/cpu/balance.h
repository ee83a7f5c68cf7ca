// Shares out each channel's range between activations and weights, before both are rounded to i8.
#pragma once

#include "ops/cpu/aligned_floats.h"
#include "ops/cpu/simd/routines.h"

namespace ingot::cpu {

// With means m of the activations and v of the weights, and any factors f:
//
//   x.w = ((x - m) / f) . ((w - v) f) + (x - m).v + m.(w - v) + m.v
//
// Only the first term is rounded. So the statistics affect the error, and nothing else.
class Balance {
 public:
  Balance() = default;
  // Leaves the channels as they are, but for their signs.
  explicit Balance(int64_t width);
  // Centres both operands. A strength of 1 also evens out their spreads, and 0 does not.
  Balance(const Rows& activations, const Rows& weight_columns, float strength);

  Rotation of_activations() const;
  Rotation of_weights() const;
  float product_of_means() const;
  // All that the statistics decide.
  std::vector<std::span<float>> contents() {
    return {activations_.means, activations_.factors, weights_.means, weights_.factors};
  }

 private:
  struct Side {
    AlignedFloats means, factors;
  };
  int64_t width_ = 0;
  Side activations_, weights_;
};

}  // namespace ingot::cpu
