// Writes keys and values into a page, in the form that the products read.
#if defined(INGOT_ATTENTION_PAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_PAGE_INL_H
#undef INGOT_ATTENTION_PAGE_INL_H
#else
#define INGOT_ATTENTION_PAGE_INL_H
#endif

#include "ops/cpu/simd/encode-inl.h"
#include "ops/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// The 31 bits of a sum of weighted values are shared between the values and the weights' total,
// to which rounding adds at most a half for each key.
inline constexpr float kLargestValueCode = 8191;
inline constexpr float kLargestWeightTotal = 0x1p18F - kChunkKeys;

// Two neighbouring positions share each word.
HWY_INLINE void store_i16_values(const Rows& values, const PageFormat& format, int64_t first_slot,
                                 Word* page) {
  const int64_t width = format.value_width;
  const Integers low_half = hn::Set(kI32, 0xFFFF);
  const auto write = [&](int64_t index, Floats factor) INGOT_LAMBDA {
    const int64_t slot = first_slot + index;
    Word* words = page + format.values + slot / 2 * width;
    for (int64_t at = 0; at < width; at += kLanes) {
      Integers codes = rounded(load_padded(values[index], at, values.width) * factor);
      if (slot % 2 == 1) {
        codes = hn::OrAnd(hn::ShiftLeft<16>(codes), hn::BitCast(kI32, load(words + at)), low_half);
      }
      store(hn::BitCast(kF32, codes), words + at);
    }
  };
  scale_by_norm(values, kLargestValueCode, page + format.value_scales + first_slot, write);
}

inline void store_page(const AttentionTask& task, Interval positions, int64_t first_row,
                       Word* page) {
  const AttentionProblem& problem = task.problem;
  const PageFormat format = task.format;
  const int64_t slot = positions.begin % kPageTokens;
  const Rows keys{task.key + problem.key.at(task.batch, task.kv_head, first_row), positions.size(),
                  problem.head_size, problem.key.row};
  const Rows values{task.value + problem.value.at(task.batch, task.kv_head, first_row),
                    positions.size(), problem.value_size, problem.value.row};
  if (format.arithmetic == Arithmetic::f32) {
    transpose(keys.data, keys.count, keys.width, keys.stride, page + slot, kPageTokens);
    for (int64_t index = 0; index < values.count; ++index) {
      Word* to = page + format.values + (slot + index) * format.value_width;
      for (int64_t at = 0; at < format.value_width; at += kLanes) {
        store(load_padded(values[index], at, values.width), to + at);
      }
    }
    return;
  }
  // Unused places get a weight of zero, which a NaN left over in their scale would spoil.
  if (slot == 0 || !task.cache) std::fill_n(page + format.value_scales, kPageTokens, 0.0F);
  const AttentionScratch layout(format, 0, true);
  Word* const encoded = reinterpret_cast<Word*>(task.scratch) + layout.keys;
  encode_i16(keys, encoded, layout.query_stride, page + format.key_scales + slot);
  transpose(encoded, keys.count, format.key_words, layout.query_stride, page + slot, kPageTokens);
  store_i16_values(values, format, slot, page);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
