// Writes keys and values into a page, in the form that the products read.
#if defined(INGOT_ATTENTION_PAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_PAGE_INL_H
#undef INGOT_ATTENTION_PAGE_INL_H
#else
#define INGOT_ATTENTION_PAGE_INL_H
#endif

#include <cstring>

#include "ops/cpu/simd/encode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// The 31 bits of an i32 sum of weighted values are shared between the values and the weights.
inline constexpr float kLargestValueCode = 4095;
inline constexpr float kLargestWeightTotal = 0x1p19F - kChunkKeys;

// Two neighbouring positions share each word.
HWY_INLINE float store_i16_value(const float* value, int64_t size, bool upper, Word* words,
                                 int64_t width) {
  const float nan_if_not_finite =
      sum_of(size, [&](auto part) INGOT_LAMBDA { return part.read(value) * hn::Zero(kF32); });
  const float scale =
      std::max(largest_magnitude(value, size), kSmallestMagnitude) / kLargestValueCode;
  const Floats factor = splat(1 / scale);
  const Integers low_half = hn::Set(kI32, 0xFFFF);
  for (int64_t at = 0; at < width; at += kLanes) {
    const Integers codes = rounded(load_padded(value, at, size) * factor);
    const Integers lower = hn::And(upper ? hn::BitCast(kI32, load(words + at)) : codes, low_half);
    store(hn::BitCast(kF32, upper ? hn::Or(lower, hn::ShiftLeft<16>(codes)) : lower), words + at);
  }
  return scale + nan_if_not_finite;
}

inline void store_page(const AttentionTask& task, Interval positions, int64_t first_row,
                       Word* page) {
  const AttentionProblem& problem = task.problem;
  const PageFormat& format = task.format;
  Word* const key_words =
      reinterpret_cast<Word*>(task.scratch) + AttentionScratch(format, 0, true).key;
  for (int64_t index = 0; index < positions.size(); ++index) {
    const int64_t slot = (positions.begin + index) % kPageTokens;
    const int64_t row = first_row + index;
    const Word* key = task.key + problem.key.at(task.batch, task.kv_head, row);
    const float* value = task.value + problem.value.at(task.batch, task.kv_head, row);
    if (format.arithmetic == Arithmetic::f32) {
      Word* to = page + format.values + slot * format.value_width;
      for (int64_t at = 0; at < format.value_width; at += kLanes) {
        store(load_padded(value, at, problem.value_size), to + at);
      }
    } else {
      page[format.key_scales + slot] = encode_i16(key, problem.head_size, key_words);
      key = key_words;
      page[format.value_scales + slot] =
          store_i16_value(value, problem.value_size, slot % 2 == 1,
                          page + format.values + slot / 2 * format.value_width, format.value_width);
    }
    for (int64_t word = 0, words = format.key_words; word < words; ++word) {
      std::memcpy(page + word * kPageTokens + slot, key + word, sizeof(Word));
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
