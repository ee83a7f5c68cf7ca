// One attention at concrete sizes, and what its mask means. Shared by the host and the device.
#pragma once

#include <cstdint>

#include "ops/element_functions.h"

namespace ingot {

// Where an operand's elements lie. Rows and columns are positions and channels in Q, K and V, whose
// column stride is 1, and queries and keys in the bias and the gate. A zero stride broadcasts.
template <class Size>
struct OperandStrides {
  Size offset, batch, head, row, column;

  INGOT_HOST_DEVICE Size at(Size b, Size h, Size r, Size c = 0) const {
    return offset + b * batch + h * head + r * row + c * column;
  }
};

// How a dot product becomes the input of the softmax. With s = scale * q.k, then capped:
//
//   inside the band:  gate * s + bias
//   outside it:       outside + (outside_replaces ? 0 : s)
//
// `outside` is at most kMaskedScore, so a kernel skips the keys outside the band, except in a row
// for which `needs_outside_keys`. That row must follow the formula over all keys.
struct ScoreRule {
  static constexpr float kMaskedScore = -1e4F;

  float scale = 1;
  float softcap = 0;  // if not 0, s becomes softcap * tanh(s / softcap)
  float outside = -INFINITY;
  bool outside_replaces = true;
  // A row whose softmax is NaN, as when all its scores are -infinity, gives zeros instead.
  bool zero_empty_rows = false;

  template <class Real>
  INGOT_HOST_DEVICE Real scaled(Real dot) const {
    const Real score = dot * scale;
    return softcap == 0 ? score : softcap * std::tanh(score / softcap);
  }
  // In f32 whatever the kernel's arithmetic: exports rely on a huge bias to absorb the score.
  INGOT_HOST_DEVICE float masked(float score, bool in_band, float gate, float bias) const {
    if (in_band) return (gate == 0 ? 0 : gate * score) + bias;
    return outside_replaces ? outside : outside + score;
  }
  INGOT_HOST_DEVICE bool needs_outside_keys(float largest_score_in_band) const {
    return outside > -INFINITY && largest_score_in_band < outside / 2;
  }
};

struct AttentionProblem {
  static constexpr int64_t kUnbounded = int64_t{1} << 40;

  int64_t batch, heads, kv_heads, queries, keys, head_size, value_size;
  OperandStrides<int64_t> query, key, value, bias, gate;
  bool has_bias, has_gate;
  int64_t band_low, band_high;  // of key - query, inclusive
  ScoreRule rule;
  int64_t keys_from = 0;  // earlier keys are no part of it; only for the CPU's paged cache

  INGOT_HOST_DEVICE int64_t kv_head(int64_t head) const { return head / (heads / kv_heads); }
  INGOT_HOST_DEVICE bool in_band(int64_t q, int64_t k) const {
    return k - q >= band_low && k - q <= band_high;
  }
  // The keys in query q's band are [first_key(q), end_key(q)), which may be empty or reversed.
  INGOT_HOST_DEVICE int64_t first_key(int64_t q) const {
    return q + band_low > keys_from ? q + band_low : keys_from;
  }
  INGOT_HOST_DEVICE int64_t end_key(int64_t q) const {
    return q + band_high < keys ? q + band_high + 1 : keys;
  }
  INGOT_HOST_DEVICE int64_t result_at(int64_t b, int64_t head, int64_t q) const {
    return ((b * queries + q) * heads + head) * value_size;
  }
};

}  // namespace ingot
