// Writes keys and values into a page, in the form that the products read.
#if defined(INGOT_ATTENTION_PAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_PAGE_INL_H
#undef INGOT_ATTENTION_PAGE_INL_H
#else
#define INGOT_ATTENTION_PAGE_INL_H
#endif

#include "ops/cpu/attention_task.h"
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

// The key of a sequence's first position, or null if its square is no ordinary number.
struct Anchor {
  explicit Anchor(const AttentionTask& task)
      : key(task.cache.memory ? task.cached_page(0) + task.format.anchor : task.keys(0, 1).data),
        square(sum_of(task.problem.head_size, [row = key](auto part) INGOT_LAMBDA {
          return part.read(row) * part.read(row);
        })) {
    const bool ordinary = square > 1e-20F && square < 1e20F;
    if (!ordinary) key = nullptr;
  }

  const float* key;
  float square;
};

inline void multiply_by_anchor(const Rows& rows, const float* anchor, float* products) {
  constexpr int64_t kAhead = 16;
  const int64_t width = anchor ? rows.width : 0;
  RowVectors<kLanes> terms;
  for (int64_t first = 0; first < rows.count; first += kLanes) {
    const int64_t count = std::min(kLanes, rows.count - first);
    for (int64_t i = 0; i < count; ++i) {
      const float* row = rows[first + i];
      fetch(rows[std::min(first + i + kAhead, rows.count - 1)], width);
      terms.of_row[i] = lane_products(row, anchor, width);
    }
    hn::StoreN(load(terms.sums().data()), kF32, products + first, count);
  }
}

HWY_INLINE void store_i16_keys(const AttentionTask& task, const Rows& keys, int64_t first_slot,
                               Word* page) {
  const PageFormat& format = task.format;
  const Anchor anchor(task);
  float* const shares = page + format.shares + first_slot;
  multiply_by_anchor(keys, anchor.key, shares);
  Word* const rests =
      reinterpret_cast<Word*>(task.scratch) + AttentionScratch(format, 0, true).keys;
  const int64_t stride = format.key_width;
  const float per_square = anchor.key ? 1 / anchor.square : 0;
  for (int64_t i = 0; i < keys.count; ++i) {
    const float* key = keys[i];
    const Floats share = splat(shares[i] *= per_square);
    for_each_vector(keys.width, [&](auto part) INGOT_LAMBDA {
      const Floats whole = part.read(key);
      store(anchor.key ? hn::NegMulAdd(share, part.read(anchor.key), whole) : whole,
            rests + i * stride + part.at);
    });
  }
  encode_i16({rests, keys.count, keys.width, stride}, rests, stride,
             page + format.key_scales + first_slot);
  transpose(rests, keys.count, format.key_words, stride, page + first_slot, kPageTokens);
}

// Writes the task's keys and values at `positions` to their page. They start at row `first_row`.
inline void store_page(const AttentionTask& task, Interval positions, int64_t first_row,
                       Word* page) {
  const PageFormat format = task.format;
  const int64_t slot = positions.begin % kPageTokens;
  const Rows keys = task.keys(first_row, positions.size());
  const Rows values = task.values(first_row, positions.size());
  for (int64_t index = 0; index < values.count; ++index) fetch(values[index], values.width);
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
  if (slot == 0 || !task.cache.memory) std::fill_n(page + format.value_scales, kPageTokens, 0.0F);
  if (positions.begin == 0 && task.cache.memory)
    std::copy_n(keys[0], keys.width, page + format.anchor);
  store_i16_keys(task, keys, slot, page);
  store_i16_values(values, format, slot, page);
}

inline void append_to_cache(const AttentionTask& task, int64_t new_keys) {
  const int64_t past = task.problem.keys - new_keys;
  for_each_page({past, task.problem.keys}, [&](int64_t page, Interval part) HWY_ATTR {
    store_page(task, part, part.begin - past, task.cached_page(page));
  });
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
