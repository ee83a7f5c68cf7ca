// Attention's two products: queries by a chunk's keys, and weights by its values.
#if defined(INGOT_ATTENTION_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_PRODUCTS_INL_H
#undef INGOT_ATTENTION_PRODUCTS_INL_H
#else
#define INGOT_ATTENTION_PRODUCTS_INL_H
#endif

#include "ops/cpu/simd/attention_rows-inl.h"
#include "ops/cpu/simd/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

inline constexpr int64_t kKeyStep = 2 * kLanes;  // the fewest keys in a product

HWY_INLINE Interval whole_steps(Interval keys) {
  return {keys.begin / kKeyStep * kKeyStep, round_up(keys.end, kKeyStep)};
}

// In i8, keys and weights are unsigned.
template <Arithmetic kArithmetic, bool kVnni>
class AttentionProducts {
  using Routine = void (*)(const TaskRows&, const PageFormat&, const Strip&);
  static constexpr int64_t kStride = AttentionScratch::kScoreStride;
  static constexpr int64_t kKeysPerWord = numbers_per_word(kArithmetic);

  // So few rows wait for memory, and pages lie apart, so each is fetched during the one before.
  static constexpr int kStreamingRows = 4;

  // After the last page comes the first again, at an offset.
  static HWY_INLINE const Word* page_after(const Strip& strip, int64_t page, int64_t offset) {
    const bool has_next = (page + 1) * kPageTokens < strip.keys.end && strip.pages[page + 1];
    return has_next ? strip.pages[page + 1] : strip.pages[strip.keys.begin / kPageTokens] + offset;
  }

  template <int kRows>
  static void keys(const TaskRows& work, const PageFormat& format, const Strip& strip) {
    const Word* const queries = work.query_words(strip.first_row);
    const int64_t stride = work.layout.query_stride;
    const int64_t depth = format.key_words;
    Word* const scores = work.scores(0);
    const auto block = [&]<int kVectors>(int64_t first) INGOT_LAMBDA {
      SumBlock<kArithmetic, kVnni, kRows, kVectors, kArithmetic == Arithmetic::i8> sums;
      if (const Word* page = strip.pages[first / kPageTokens]) {
        const Word* b = page + first % kPageTokens;
        const Word* ahead =
            page_after(strip, first / kPageTokens, format.values) + first % kPageTokens;
        for (const Word* a = queries; a != queries + depth; ++a, b += kPageTokens) {
          if constexpr (kRows <= kStreamingRows)
            fetch(std::exchange(ahead, ahead + kPageTokens), kVectors * kLanes);
          sums.add(a, stride, b);
        }
      }
      sums.write(scores + first, kStride);
    };
    const Interval all = whole_steps(strip.keys);
    for (int64_t first = all.begin; first < all.end;) {
      if (first % kPanelColumns == 0 && first + kPanelColumns <= all.end) {
        block.template operator()<kPanelVectors>(first);
        first += kPanelColumns;
      } else {
        block.template operator()<2>(first);
        first += kKeyStep;
      }
    }
  }

  template <int kRows>
  static void values(const TaskRows& work, const PageFormat& format, const Strip& strip) {
    const int64_t width = format.value_width;
    const int64_t offset = format.values;
    const Word* const weights = work.scores(0);
    const Interval words{strip.keys.begin / kKeysPerWord, divide_up(strip.keys.end, kKeysPerWord)};
    constexpr int64_t kPageWords = kPageTokens / kKeysPerWord;
    const auto block = [&]<int kVectors>(int64_t column) INGOT_LAMBDA {
      SumBlock<kArithmetic, kVnni, kRows, kVectors> sums;
      for (int64_t page = words.begin / kPageWords; page * kPageWords < words.end; ++page) {
        if (!strip.pages[page]) continue;
        const int64_t first = std::max(words.begin, page * kPageWords);
        const Word* const end = weights + std::min(words.end, (page + 1) * kPageWords);
        const Word* b = strip.pages[page] + offset + first % kPageWords * width + column;
        const Word* ahead = page_after(strip, page, 0) + offset + column;
        for (const Word* a = weights + first; a != end; ++a, b += width) {
          if constexpr (kRows <= kStreamingRows)
            fetch(std::exchange(ahead, ahead + width), kVectors * kLanes);
          sums.add(a, kStride, b);
        }
      }
      sums.write(work.partial(0) + column, width);
    };
    int64_t column = 0;
    for (; column + kPanelColumns <= width; column += kPanelColumns) {
      block.template operator()<kPanelVectors>(column);
    }
    if (column < width) block.template operator()<2>(column);
  }

 public:
  // Writes the sums for whole steps of keys to the lines of scores.
  static void multiply_keys(const TaskRows& work, const PageFormat& format, const Strip& strip) {
    static constexpr std::array<Routine, kStripRows> kByRows{keys<1>, keys<2>, keys<3>,
                                                             keys<4>, keys<5>, keys<6>};
    kByRows[strip.rows.size() - 1](work, format, strip);
  }
  // Reads the weights from the lines of scores, and writes the partial sums.
  static void multiply_values(const TaskRows& work, const PageFormat& format, const Strip& strip) {
    static constexpr std::array<Routine, kStripRows> kByRows{values<1>, values<2>, values<3>,
                                                             values<4>, values<5>, values<6>};
    kByRows[strip.rows.size() - 1](work, format, strip);
  }
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
