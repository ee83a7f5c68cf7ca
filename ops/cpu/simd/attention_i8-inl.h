// Attention over one chunk in i8, for rows that see every key, and no cache.
#if defined(INGOT_ATTENTION_I8_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ATTENTION_I8_INL_H
#undef INGOT_ATTENTION_I8_INL_H
#else
#define INGOT_ATTENTION_I8_INL_H
#endif

#include "ops/cpu/simd/attention_mask-inl.h"
#include "ops/cpu/simd/attention_products-inl.h"
#include "ops/cpu/simd/encode-inl.h"
#include "ops/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// How one chunk's keys or values are rounded: channel by channel, about the channel's mean.
struct ChannelCodes {
  ChannelCodes(float* memory, int64_t padded_width)
      : width(padded_width), means(memory), steps(means + width), factors(steps + width) {}

  // Returns false if a number is not finite.
  bool measure(const Rows& given) const {
    constexpr int64_t kAhead = 16;
    const Rows rows = given;
    bool finite = true;
    for (int64_t at = 0; at < width; at += 2 * kLanes) {
      Floats sum[2] = {hn::Zero(kF32), hn::Zero(kF32)};
      Floats least[2] = {splat(INFINITY), splat(INFINITY)};
      Floats most[2] = {splat(-INFINITY), splat(-INFINITY)};
      for (int64_t index = 0; index < rows.count; ++index) {
        if (at == 0) fetch(rows[std::min(index + kAhead, rows.count - 1)], rows.width);
#pragma GCC unroll 2
        for (int v = 0; v < 2; ++v) {
          const Floats x = load_padded(rows[index], at + v * kLanes, rows.width);
          sum[v] = sum[v] + x;
          least[v] = hn::Min(least[v], x);
          most[v] = hn::Max(most[v], x);
        }
      }
#pragma GCC unroll 2
      for (int v = 0; v < 2; ++v) {
        const Floats mean = sum[v] * splat(1.0F / rows.count);
        const Floats reach = at_least(hn::Max(most[v] - mean, mean - least[v]), kSmallestMagnitude);
        finite = finite && hn::AllTrue(kF32, hn::IsFinite(mean + reach));
        store(mean, means + at + v * kLanes);
        store(reach * splat(1.0F / 127), steps + at + v * kLanes);
        store(splat(127) / reach, factors + at + v * kLanes);
      }
    }
    return finite;
  }

  int64_t width;
  float *means, *steps, *factors;
};

// Weights are rounded against the chunk's heaviest, so the lightest become zero. But their total
// is exact, and values are centred, so such a key still adds the chunk's mean value.
class I8Chunk {
 public:
  static constexpr bool kDeclinesRows = true;  // by giving them a total of NaN

  explicit I8Chunk(const TaskRows& work)
      : work_(work),
        task_(work.task),
        format_(Arithmetic::i8, work.problem.head_size, work.problem.value_size),
        keys_(work.scratch + work.layout.terms, format_.key_width),
        values_(keys_.factors + keys_.width, format_.value_width) {}

  void prepare(Strip& whole) {
    const Rows keys = task_.keys(whole.chunk_start, whole.keys.end);
    const Rows values = task_.values(whole.chunk_start, whole.keys.end);
    Word* const pages = work_.scratch + work_.layout.pages;
    for (int64_t page = 0; page < kChunkPages; ++page)
      whole.pages[page] = pages + page * format_.size;
    // Each is written straight after it is measured, while it is in the level 2 cache.
    finite_ = keys_.measure(keys);
    write_keys(keys, pages);
    finite_ = values_.measure(values) && finite_;
    write_values(values, pages);
    value_noise_ =
        hn::ReduceSum(kF32, lane_products(values_.steps, values_.steps, values.width)) / 12;
    for (size_t first = 0; first < work_.rows.size(); first += kLanes) {
      write_queries(first, std::min<int64_t>(kLanes, work_.rows.size() - first));
    }
  }

  HWY_NOINLINE StripTotals attend(const Strip& strip) const {
    if (!has_bias_terms(task_) &&
        std::ranges::all_of(strip.rows,
                            [&](const QueryRow& row) HWY_ATTR { return is_too_sharp(row); })) {
      StripTotals declined{};
      declined.total.fill(NAN);
      return declined;
    }
    Products::multiply_keys(work_, format_, strip);
    StripTotals totals = has_bias_terms(task_) ? weigh<true>(strip) : weigh<false>(strip);
    // A step's first keys each have a word, which later keys share.
    const int64_t in_last_step = strip.keys.end % kWeightStep;
    Strip by_words = strip;
    by_words.keys.end += 4 * std::min(in_last_step, kLanes) - in_last_step;
    Products::multiply_values(work_, format_, by_words);
    const auto squares = scale_sums(std::ssize(strip.rows), totals);
    for (size_t i = 0; i < strip.rows.size(); ++i) {
      // A hidden chunk is skipped only if the neighbours allow, so it must never decline a row. A
      // row that may need skipped keys is declined whether or not any were skipped.
      if (totals.largest[i] < 0.75F * ScoreRule::kMaskedScore && has_bias_terms(task_) &&
          !std::isnan(totals.total[i])) {
        totals.total[i] = 0;
      } else if (!finite_ || totals.largest[i] < ScoreRule::kMaskedScore / 2 ||
                 is_too_sharp(strip.rows[i]) || is_drowned(squares[i], totals.total[i])) {
        totals.total[i] = NAN;
      }
    }
    return totals;
  }

 private:
  using Products = AttentionProducts<Arithmetic::i8, kMayHaveVnni>;
  static constexpr float kLargestScoreError = 0.1F;
  static constexpr float kLargestResultError = 0.15F;
  static constexpr float kLargestWeight = 254;  // so that its error keeps it in a byte
  static constexpr float kKeyShift = 128;
  static constexpr int64_t kWeightStep = 4 * kLanes;

  // Rounding two operands of about 45 steps each leaves each product an error of about 18.
  bool is_too_sharp(const QueryRow& row) const {
    const float error = row.scale * 18 * std::sqrt(static_cast<float>(work_.problem.head_size));
    return !(error < kLargestScoreError);
  }

  // Whether the values' steps, which a few huge ones may have set, are too coarse for a row's sum.
  // No weight is over 1, so their total bounds the sum of their squares.
  bool is_drowned(float squared_sum, float total) const {
    return value_noise_ * total > kLargestResultError * kLargestResultError * squared_sum;
  }

  // Turns the totals and the weighted sums from codes into numbers. Returns the sums' squared
  // norms.
  HWY_INLINE StripVectors::Results scale_sums(int64_t rows, StripTotals& totals) const {
    const ChannelCodes values = values_;
    StripVectors squares;
    for (int64_t i = 0; i < rows; ++i) {
      Word* const sums = work_.partial(i);
      const Floats total = splat(totals.total[i] *= 1 / kLargestWeight);
      Floats square = hn::Zero(kF32);
      for (int64_t at = 0; at < values.width; at += kLanes) {
        const Floats centred = from_integer_bits(load(sums + at)) * splat(1 / kLargestWeight);
        const Floats sum =
            hn::MulAdd(centred, load(values.steps + at), total * load(values.means + at));
        square = hn::MulAdd(sum, sum, square);
        store(sum, sums + at);
      }
      squares.of_row[i] = square;
    }
    return squares.sums();
  }

  // The low bytes of a vector's lanes, as part of a row of words.
  static HWY_INLINE void store_bytes(Integers codes, Word* row, int64_t at) {
    constexpr hn::Rebind<uint8_t, decltype(kI32)> kBytes;
    hn::StoreU(hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<decltype(kI32)>(), codes)),
               kBytes, reinterpret_cast<uint8_t*>(row) + at);
  }

  void write_keys(const Rows& given, Word* pages) const {
    const Rows keys = given;
    const ChannelCodes codes = keys_;
    Word* const rows = work_.scratch + work_.layout.keys;
    const int64_t stride = codes.width / 4;
    for_each_page({0, keys.count}, [&](int64_t page, Interval part) HWY_ATTR {
      for (int64_t at = 0; at < keys.width; at += kLanes) {
        const Floats mean = load(codes.means + at);
        const Floats factor = load(codes.factors + at);
        for (int64_t i = 0; i < part.size(); ++i) {
          const Floats centred = load_padded(keys[part.begin + i], at, keys.width) - mean;
          store_bytes(rounded(hn::MulAdd(centred, factor, splat(kKeyShift))), rows + i * stride,
                      at);
        }
      }
      transpose(rows, round_up(part.size(), kLanes), format_.key_words, stride,
                pages + page * format_.size, kPageTokens);
    });
  }

  // Four positions, a vector's length apart, share each word. Past the end, the last is repeated.
  void write_values(const Rows& given, Word* pages) const {
    const Rows values = given;
    const ChannelCodes codes = values_;
    for (int64_t index = 0;; ++index) {
      const int64_t first = index / kLanes * kWeightStep + index % kLanes;
      if (first >= values.count) return;
      Word* const words = pages + first / kPageTokens * format_.size + format_.values +
                          index % (kPageTokens / 4) * codes.width;
      for (int64_t at = 0; at < codes.width; at += kLanes) {
        const Floats mean = load(codes.means + at);
        const Floats factor = load(codes.factors + at);
        Integers word = hn::Zero(kI32);
#pragma GCC unroll 4
        for (int i = 3; i >= 0; --i) {
          const Floats x =
              load_padded(values[std::min(first + i * kLanes, values.count - 1)], at, values.width);
          word =
              hn::OrAnd(hn::ShiftLeft<8>(word), rounded((x - mean) * factor), hn::Set(kI32, 0xFF));
        }
        store(hn::BitCast(kF32, word), words + at);
      }
    }
  }

  // A query takes on the keys' steps and the rule's scale, so a row's own scale is positive.
  void write_queries(int64_t first, int64_t count) const {
    const int64_t width = work_.problem.head_size;
    const ChannelCodes codes = keys_;
    const Floats rule_scale = splat(work_.problem.rule.scale);
    const std::span rows = work_.rows.subspan(first);
    RowVectors<kLanes> reaches;
    RowVectors<kLanes> offsets;
    for (int64_t i = 0; i < count; ++i) {
      if (i + kLanes < std::ssize(rows)) fetch(work_.query_of(rows[i + kLanes]), width);
      const float* query = work_.query_of(rows[i]);
      Floats reach = hn::Zero(kF32);
      for_each_vector(width, [&](auto part) INGOT_LAMBDA {
        reach = hn::Max(reach, hn::Abs(part.read(query) * load(codes.steps + part.at)));
      });
      reaches.of_row[i] = reach;
    }
    // The floor keeps the score of `hide_padding` far below any other.
    const Floats scale =
        at_least(load(reaches.maxima().data()) * hn::Abs(rule_scale) * splat(1.0F / 127), 1e-7F);
    std::array<float, kLanes> scales;
    std::array<float, kLanes> factors;
    store(scale, scales.data());
    store(rule_scale / scale, factors.data());
    for (int64_t i = 0; i < count; ++i) {
      const float* query = work_.query_of(rows[i]);
      Word* const words = work_.query_words(first + i);
      Floats of_means = hn::Zero(kF32);
      Integers of_shift = hn::Zero(kI32);
      for_each_vector(width, [&](auto part) INGOT_LAMBDA {
        const Floats x = part.read(query);
        const Integers code = rounded(x * load(codes.steps + part.at) * splat(factors[i]));
        store_bytes(code, words, part.at);
        of_means = hn::MulAdd(x, load(codes.means + part.at), of_means);
        of_shift = of_shift + code;
      });
      offsets.of_row[i] = hn::NegMulAdd(hn::ConvertTo(kF32, of_shift), splat(scales[i] * kKeyShift),
                                        of_means * rule_scale);
    }
    const auto sums = offsets.sums();
    for (int64_t i = 0; i < count; ++i) {
      rows[i].scale = std::isfinite(sums[i]) ? scales[i] : NAN;
      rows[i].offset = sums[i];
    }
  }

  static HWY_INLINE void hide_padding(Word* line, int64_t keys, int64_t end) {
    const Floats lowest = hn::BitCast(kF32, hn::Set(kI32, INT32_MIN));
    for (int64_t at = keys / kLanes * kLanes; at < end; at += kLanes) {
      store(hn::IfThenElse(lanes_within({0, keys}, at), load(line + at), lowest), line + at);
    }
  }

  // Without a bias the sums stay integers until they are weighed.
  template <bool kBiased>
  HWY_INLINE Floats find_largest(const Strip& strip, const QueryRow& row, Word* line,
                                 Interval padded) const {
    if constexpr (kBiased) {
      const Floats scale = splat(row.scale);
      const Floats offset = splat(row.offset);
      for (int64_t at = padded.begin; at < padded.end; at += kLanes) {
        store(hn::MulAdd(from_integer_bits(load(line + at)), scale, offset), line + at);
      }
      add_bias_terms(task_, strip, row, line, strip.keys);
      return write_seen_scores(line, padded, strip.keys,
                               [line](int64_t at) INGOT_LAMBDA { return load(line + at); });
    } else {
      hide_padding(line, strip.keys.end, padded.end);
      const auto larger = [line](int64_t at) INGOT_LAMBDA {
        return hn::Max(hn::BitCast(kI32, load(line + at)),
                       hn::BitCast(kI32, load(line + at + kLanes)));
      };
      Integers largest = hn::Set(kI32, INT32_MIN);
      for (int64_t at = padded.begin; at < padded.end; at += kWeightStep) {
        largest = hn::Max(largest, hn::Max(larger(at), larger(at + 2 * kLanes)));
      }
      return hn::ConvertTo(kF32, largest);
    }
  }

  // Turns the lines of sums into bytes, in place. The totals count in bytes too.
  template <bool kBiased>
  HWY_INLINE StripTotals weigh(const Strip& strip) const {
    const int64_t count = std::ssize(strip.rows);
    const Interval padded{strip.keys.begin, round_up(strip.keys.end, kWeightStep)};
    StripVectors vectors;
    for (int64_t i = 0; i < count; ++i) {
      vectors.of_row[i] = find_largest<kBiased>(strip, strip.rows[i], work_.scores(i), padded);
    }
    StripTotals totals{.largest = vectors.maxima()};
    for (int64_t i = 0; i < count; ++i) {
      const QueryRow& row = strip.rows[i];
      Word* const line = work_.scores(i);
      const float largest = totals.largest[i] == -INFINITY ? 0 : totals.largest[i];
      const float slope = (kBiased ? 1 : row.scale) * (kLog2E * 0x1p23F);
      const float top = (127 + std::log2(kLargestWeight)) * 0x1p23F;
      const Floats base = splat(kBiased ? top : top - largest * slope);
      Floats total[2] = {hn::Zero(kF32), hn::Zero(kF32)};
      // Rounded, a linear function of the score is the bits of 2^n (1 + f). A parabola in 1 + f
      // brings that within 0.35% of 2^(n + f). The weight's code is left in the lowest byte.
      const auto code = [&](int64_t at, Floats& sum) INGOT_LAMBDA {
        const Floats x =
            kBiased ? load(line + at) - splat(largest) : from_integer_bits(load(line + at));
        const Integers bits = rounded(at_least(hn::MulAdd(x, splat(slope), base), 0x1p25F));
        const Floats power = hn::BitCast(kF32, bits);
        const Floats mantissa =
            hn::OrAnd(splat(1), power, hn::BitCast(kF32, hn::Set(kI32, 0x7FFFFF)));
        const Floats correction = polynomial(mantissa, 1.45706736F, -0.69421142F, 0.23369991F);
        sum = hn::MulAdd(power, correction, sum);
        if constexpr (kBiased) sum = hn::IfThenElse(hn::IsNaN(x), x, sum);
        return hn::BitCast(kI32, hn::MulAdd(power, correction, splat(0x1p23F)));
      };
      for (int64_t at = padded.begin; at < padded.end; at += kWeightStep) {
        const Integers first = code(at, total[0]);
        const Integers second = hn::ShiftLeft<8>(code(at + kLanes, total[1]));
        const Integers third = hn::ShiftLeft<16>(code(at + 2 * kLanes, total[0]));
        const Integers fourth = hn::ShiftLeft<24>(code(at + 3 * kLanes, total[1]));
        const Integers word = hn::Or3(hn::OrAnd(second, first, hn::Set(kI32, 0xFF)), third, fourth);
        store(hn::BitCast(kF32, word), line + (at >> 2));
      }
      vectors.of_row[i] = total[0] + total[1];
      if constexpr (!kBiased) totals.largest[i] = largest * row.scale + row.offset;
    }
    totals.total = vectors.sums();
    return totals;
  }

  const TaskRows& work_;
  const AttentionTask& task_;
  const PageFormat format_;
  const ChannelCodes keys_, values_;
  bool finite_ = true;
  float value_noise_ = 0;  // the squared error of one rounded value
};

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
