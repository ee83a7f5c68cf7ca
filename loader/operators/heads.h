// The parts that all the attention and rotary operators are made of.
#pragma once

#include "loader/call.h"

namespace ingot {

// From [batch, positions, heads * size] to [batch, heads, positions, size], and back.
Value split_heads(Call& call, Value x, const Dim& heads);
Value merge_heads(Call& call, Value x);

// Rotates the first channels of x [batch, heads, positions, size], in pairs. The cosines and sines
// are [batch or 1, positions, pairs].
Value rotate(Call& call, Value x, Value cos, Value sin, bool interleaved);

// `fresh` after `past`, if there is one, along the positions.
Value after_past(Call& call, Value past, Value fresh);

// Attention's input. All three are [batch, heads, positions, size]; K and V may have fewer heads.
struct Heads {
  Value query, key, value;

  const Dim& batch() const { return query->shape[0]; }
  const Dim& queries() const { return query->shape[2]; }
  const Dim& keys() const { return key->shape[2]; }
};

// Scores and masks broadcast to [batch, heads, queries, keys].
Value key_positions(Call& call, const Heads& heads);
// `first` is the position of the first query: an i64 scalar, or one for each batch row.
Value query_positions(Call& call, const Heads& heads, Value first);
// A vector with an integer for each batch row, as i64 of rank 4.
Value for_each_row(Call& call, Value vector);

// Q K^T, scaled by attribute "scale" or else by 1 / sqrt(size).
Value scaled_scores(Call& call, const Heads& heads);
// Applies attribute "softcap".
Value capped(Call& call, Value scores);
// Either of `bias` and `visible` may be null.
Value masked(Call& call, Value scores, Value bias, Value visible);
Value softmax_over_keys(Call& call, Value scores);
Value weighted_values(Call& call, const Heads& heads, Value weights);

}  // namespace ingot
