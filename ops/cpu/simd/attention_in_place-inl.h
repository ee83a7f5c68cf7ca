// Attention's two products in f32, on keys and values as the caller holds them.
#if defined(INGOT_ATTENTION_IN_PLACE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_IN_PLACE_INL_H
#undef INGOT_ATTENTION_IN_PLACE_INL_H
#else
#define INGOT_ATTENTION_IN_PLACE_INL_H
#endif

#include "ops/cpu/simd/attention_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// For so few rows that packing the keys would cost more than the products.
struct InPlaceProducts {
  static void multiply_keys(const TaskRows& work, const PageFormat& /*format*/,
                            const Strip& strip) {
    const Rows keys = work.task.keys(strip.chunk_start, strip.keys.end);
    const Interval all = whole_steps(strip.keys);
    for (int64_t first = all.begin; first < all.end; first += kLanes) {
      const int64_t count =
          strip.pages[first / kPageTokens] ? std::min(kLanes, keys.count - first) : 0;
      for (size_t row = 0; row < strip.rows.size(); ++row) {
        const float* query = work.query_words(strip.first_row + row);
        RowVectors<kLanes> terms;
        for (int64_t i = 0; i < count; ++i) {
          const float* key = keys[first + i];
          if (row == 0) fetch(keys[std::min(first + i + kAhead, keys.count - 1)], keys.width);
          terms.of_row[i] = lane_products(query, key, keys.width);
        }
        store(load(terms.sums().data()), work.scores(row) + first);
      }
    }
  }

  static void multiply_values(const TaskRows& work, const PageFormat& format, const Strip& strip) {
    const Rows values = work.task.values(strip.chunk_start, strip.keys.end);
    const int64_t rows = std::ssize(strip.rows);
    const int64_t stride = format.value_width;
    const Word* const weights = work.scores(0);
    Word* const sums = work.partial(0);
    std::fill_n(sums, rows * stride, 0.0F);
    for (int64_t key = strip.keys.begin; key < values.count; ++key) {
      if (!strip.pages[key / kPageTokens]) continue;
      fetch(values[std::min(key + kAhead, values.count - 1)], values.width);
      for (int64_t row = 0; row < rows; ++row) {
        const Floats weight = splat(weights[row * AttentionScratch::kScoreStride + key]);
        for_each_vector(values.width, [&](auto part) INGOT_LAMBDA {
          Word* const sum = sums + row * stride + part.at;
          store(hn::MulAdd(weight, part.read(values[key]), load(sum)), sum);
        });
      }
    }
  }

  static constexpr int64_t kAhead = 16;
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
