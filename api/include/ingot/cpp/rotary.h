// Rotary positions on the caller's arrays.
#pragma once

#include "ingot/cpp/heads.h"

namespace ingot {
inline namespace v1 {

// Pair i turns by position * position_scale * base^(-2i / dimensions).
struct RotaryOptions {
  bool interleaved = false;  // pairs are neighbours, and not half of `dimensions` apart
  int64_t dimensions = 0;    // how many of a head's first channels turn; 0: all
  double base = 10000;
  double position_scale = 1;
  double amplitude = 1;               // multiplies the cosines and sines
  std::vector<double> frequencies{};  // one for each pair, in place of the powers of `base`
};

struct RotaryArguments {
  size_t batch = 1;
  Lengths positions;
  StridedHeads<const float> input;
  StridedHeads<float> result;    // may be the input; its padding is not written
  Span<const int64_t> starts{};  // optional: each sequence's first position
};

namespace detail {

inline ingot_rotary_options raw(const RotaryOptions& options) {
  return {options.interleaved,       options.dimensions, options.base,
          options.position_scale,    options.amplitude,  options.frequencies.data(),
          options.frequencies.size()};
}

}  // namespace detail

class RotaryEmbedding {
 public:
  RotaryEmbedding(int64_t heads, int64_t head_size, const RotaryOptions& options = {},
                  int threads = 0) {
    const ingot_rotary_options raw = detail::raw(options);
    handle_ =
        detail::create(ingot_rotary_free, ingot_rotary_create, heads, head_size, &raw, threads);
  }

  void run(const RotaryArguments& given) {
    const ingot_rotary_arguments raw{given.batch, detail::raw(given.positions, given.batch),
                                     detail::counted(given.starts, given.batch, "the starts"),
                                     detail::raw(given.input), detail::raw(given.result)};
    detail::check(ingot_rotary_run(handle_.get(), &raw));
  }

 private:
  detail::Handle<ingot_rotary> handle_{nullptr, nullptr};
};

}  // namespace v1
}  // namespace ingot
