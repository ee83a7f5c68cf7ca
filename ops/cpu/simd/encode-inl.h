// Rounds rows of floats to narrow integers.
#if defined(INGOT_ENCODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ENCODE_INL_H
#undef INGOT_ENCODE_INL_H
#else
#define INGOT_ENCODE_INL_H
#endif

#include <algorithm>
#include <bit>

#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

HWY_INLINE Integers rounded(Floats x) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(kI32, x);  // spares three instructions that guard against overflow
#else
  return hn::NearestInt(x);
#endif
}

HWY_INLINE auto to_i16(Floats low, Floats high) {
  return hn::OrderedDemote2To(kI16, rounded(low), rounded(high));
}

inline constexpr float kLargestI16 = 32767;
// Below this, a row counts as zeros, since the inverse of its scale would overflow.
inline constexpr float kSmallestMagnitude = 1e-30F;

// Calls `write(index, factor)` for each row, with the factor that brings it into range.
// By Cauchy-Schwarz, the product of two rows whose norms are under 2^15.5 fits an i32.
// Short rows are measured several at a time, so that they share the square root and the division.
template <class Write>
HWY_INLINE void scale_by_norm(const Rows& rows, float largest_code, float* scales,
                              const Write& write) {
  constexpr int64_t kCachedFloats = 4096;
  const int64_t width = rows.width;
  const int64_t group = std::clamp<int64_t>(kCachedFloats / (width + 1), 1, kLanes);
  const float root = std::sqrt(static_cast<float>(width));
  const Floats per_norm = splat(1 / (46300 - root / 2));  // rounding adds at most root / 2
  RowVectors<kLanes> squares;
  RowVectors<kLanes> magnitudes;
  std::array<float, kLanes> factors;
  for (int64_t first = 0; first < rows.count; first += group) {
    const int64_t count = std::min(group, rows.count - first);
    for (int64_t i = 0; i < count; ++i) {
      const float* row = rows[first + i];
      Floats even = hn::Zero(kF32);
      Floats odd = even;
      Floats largest = even;
      for_each_pair(row, width, [&](int64_t /*at*/, Floats a, Floats b) INGOT_LAMBDA {
        even = hn::MulAdd(a, a, even);
        odd = hn::MulAdd(b, b, odd);
        largest = hn::Max(largest, hn::Max(hn::Abs(a), hn::Abs(b)));
      });
      squares.of_row[i] = even + odd;
      magnitudes.of_row[i] = largest;
    }
    const Floats sum = load(squares.sums().data());
    const Floats largest = at_least(load(magnitudes.maxima().data()), kSmallestMagnitude);
    // Where the squares overflowed or underflowed, a bound serves. A NaN passes on to the scale.
    const auto lost = hn::Or(hn::Lt(sum, splat(kSmallestMagnitude)), hn::IsInf(sum));
    const Floats by_norm =
        hn::IfThenElse(lost, largest * (splat(root) * per_norm), hn::Sqrt(sum) * per_norm);
    const Floats by_largest = largest * splat(1 / largest_code);
    const Floats scale = hn::IfThenElse(hn::Lt(by_norm, by_largest), by_largest, by_norm);
    // An infinity's code may have the wrong sign, so its row's scale becomes NaN.
    hn::StoreN(hn::MulAdd(largest, hn::Zero(kF32), scale), kF32, scales + first, count);
    store(splat(1) / scale, factors.data());
    for (int64_t i = 0; i < count; ++i) write(first + i, splat(factors[i]));
  }
}

HWY_INLINE void round_to_i16(const float* row, int64_t count, Floats factor, Word* words) {
  for_each_pair(row, count, [&](int64_t at, Floats a, Floats b) INGOT_LAMBDA {
    store(hn::BitCast(kF32, to_i16(a * factor, b * factor)), words + at / 2);
  });
}

inline void encode_i16(const Rows& rows, Word* words, int64_t stride, float* scales) {
  scale_by_norm(rows, kLargestI16, scales, [&](int64_t index, Floats factor) INGOT_LAMBDA {
    round_to_i16(rows[index], rows.width, factor, words + index * stride);
  });
}

inline void encode_i16_runs(const Rows& rows, int64_t run, const EncodedRows& to, float* scratch) {
  const int64_t width = rows.width;
  const int64_t length = 2 * run;
  const int64_t whole = width / length;
  const int64_t runs = divide_up(width, length);
  for (int64_t index = 0; index < rows.count; ++index) {
    const float* const row = rows[index];
    Word* const words = to.words + index * to.stride;
    float* const scales = to.scales ? scratch : words + runs * run;
    for (const Interval part : {Interval{0, whole}, Interval{whole, runs}}) {
      if (part.size() == 0) continue;
      const int64_t start = part.begin * length;
      const Rows own{row + start, part.size(), std::min(length, width - start), length};
      scale_by_norm(own, kLargestI16, scales + part.begin,
                    [&](int64_t i, Floats factor) INGOT_LAMBDA {
                      if (!to.scales)
                        round_to_i16(own[i], own.width, factor, words + (part.begin + i) * run);
                    });
    }
    if (!to.scales) continue;
    const auto larger = [](float a, float b) { return b > a || std::isnan(b) ? b : a; };
    to.scales[index] = std::accumulate(scales, scales + runs, 0.0F, larger);
    round_to_i16(row, width, splat(1 / to.scales[index]), words);
  }
}

// One stage of a Hadamard transform, between the lanes that are `kDistance` apart.
template <int kDistance>
HWY_INLINE Floats mix_lanes(Floats x) {
  const Integers lanes = hn::Iota(kI32, 0);
  const Integers bit = hn::Set(kI32, kDistance);
  const Floats signs =
      hn::IfThenElse(hn::RebindMask(kF32, hn::TestBit(lanes, bit)), splat(-1), splat(1));
  if constexpr (kDistance >= kLanes) {
    return x;
  } else if constexpr (kDistance == 1) {
    return hn::MulAdd(x, signs, hn::Shuffle2301(x));
  } else if constexpr (kDistance == 2) {
    return hn::MulAdd(x, signs, hn::Shuffle1032(x));
  } else {
    const auto partners = hn::IndicesFromVec(kF32, hn::Xor(lanes, bit));
    return hn::MulAdd(x, signs, hn::TableLookupLanes(x, partners));
  }
}

// A Hadamard transform between whole vectors.
template <int kCount>
HWY_INLINE void mix_vectors(Floats (&x)[kCount]) {
  constexpr int kStages = std::countr_zero(unsigned{kCount});
#pragma GCC unroll 4
  for (int stage = 0; stage < kStages; ++stage) {
#pragma GCC unroll 16
    for (int low = 0; low < kCount; ++low) {
      const int high = low | 1 << stage;
      if (high == low) continue;
      const Floats difference = x[low] - x[high];
      x[low] = x[low] + x[high];
      x[high] = difference;
    }
  }
}

// Balances a row, and transforms each group of it. Returns the row's shared term.
HWY_INLINE float balance_and_mix(const Rotation& given, const float* row, float* mixed) {
  constexpr int kVectors = Rotation::kGroup / kLanes;
  const Rotation rotation = given;
  Floats shared[2] = {hn::Zero(kF32), hn::Zero(kF32)};
  const auto mix_group = [&](int64_t group, const auto& read) INGOT_LAMBDA {
    Floats x[kVectors];
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      const int64_t at = group + v * kLanes;
      if (v * kLanes % kLineWords == 0) __builtin_prefetch(row + rotation.width + at);  // the next
      const Floats centred = read(at) - load(rotation.means + at);
      shared[v % 2] = hn::MulAdd(centred, load(rotation.other_means + at), shared[v % 2]);
      x[v] = mix_lanes<8>(
          mix_lanes<4>(mix_lanes<2>(mix_lanes<1>(centred * load(rotation.factors + at)))));
    }
    mix_vectors(x);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) store(x[v], mixed + group + v * kLanes);
  };
  int64_t group = 0;
  for (; group + Rotation::kGroup <= rotation.width; group += Rotation::kGroup) {
    mix_group(group, [&](int64_t at) INGOT_LAMBDA { return load(row + at); });
  }
  if (group < rotation.width) {
    mix_group(group, [&](int64_t at) INGOT_LAMBDA { return load_padded(row, at, rotation.width); });
  }
  return hn::ReduceSum(kF32, shared[0] + shared[1]);
}

// Completes the transform, between the groups of each block. Returns the largest magnitude.
template <int kGroups>
HWY_INLINE float mix_groups(float* mixed, int64_t count) {
  Floats largest[kGroups];
  for (Floats& own : largest) own = splat(kSmallestMagnitude);
  for (float* block = mixed; block < mixed + count; block += kGroups * Rotation::kGroup) {
    for (float* at = block; at < block + Rotation::kGroup; at += kLanes) {
      Floats x[kGroups];
#pragma GCC unroll 4
      for (int g = 0; g < kGroups; ++g) x[g] = load(at + g * Rotation::kGroup);
      mix_vectors(x);
#pragma GCC unroll 4
      for (int g = 0; g < kGroups; ++g) {
        store(x[g], at + g * Rotation::kGroup);
        largest[g] = hn::Max(largest[g], hn::Abs(x[g]));
      }
    }
  }
#pragma GCC unroll 4
  for (int g = 1; g < kGroups; ++g) largest[0] = hn::Max(largest[0], largest[g]);
  return hn::ReduceMax(kF32, largest[0]);
}

HWY_INLINE void round_to_bytes(const float* row, int64_t count, float factor, bool shifted,
                               Word* words) {
  const auto shift = hn::Set(kI8, shifted ? -128 : 0);
  for (int64_t at = 0; at < count; at += 4 * kLanes) {
    const auto scaled = [&](int v)
                            INGOT_LAMBDA { return load(row + at + v * kLanes) * splat(factor); };
    // The packing permutes the codes, alike in both operands, and keeps pairs together.
    const auto low = hn::ReorderDemote2To(kI16, rounded(scaled(0)), rounded(scaled(1)));
    const auto high = hn::ReorderDemote2To(kI16, rounded(scaled(2)), rounded(scaled(3)));
    store(hn::BitCast(kF32, hn::Xor(hn::ReorderDemote2To(kI8, low, high), shift)), words + at / 4);
  }
}

// Returns the largest squared norm of a run's half, up to 2^16. Writes an unshifted row's
// corrections after its words. See ShortSums.
HWY_INLINE int measure_runs(Word* words, int64_t count, bool shifted) {
  constexpr hn::Full128<int8_t> kBytes;
  constexpr hn::Full128<uint8_t> kUnsigned;
  constexpr hn::Full128<int16_t> kSums;
  constexpr hn::Full128<uint16_t> kSquares;
  constexpr hn::Full128<float> kWords;
  // Leaves the total of the four words in each of them.
  const auto across = [&](auto tag, auto halves, const auto& add) INGOT_LAMBDA {
    halves = add(halves, hn::BitCast(tag, hn::Shuffle2301(hn::BitCast(kWords, halves))));
    return add(halves, hn::BitCast(tag, hn::Shuffle1032(hn::BitCast(kWords, halves))));
  };
  const auto saturating = [](auto a, auto b) INGOT_LAMBDA { return hn::SaturatedAdd(a, b); };
  const auto wrapping = [](auto a, auto b) INGOT_LAMBDA { return hn::Add(a, b); };
  const auto shift = hn::Set(kBytes, shifted ? -128 : 0);
  const auto squares = [&](auto codes) INGOT_LAMBDA {
    const auto size = hn::Abs(codes);
    return hn::BitCast(kSquares,
                       hn::SatWidenMulPairwiseAdd(kSums, hn::BitCast(kUnsigned, size), size));
  };
  const auto shift_term = [&](auto codes) INGOT_LAMBDA {
    return hn::SatWidenMulPairwiseAdd(kSums, hn::Set(kUnsigned, 128), codes);
  };
  auto largest = hn::Zero(kSquares);
  for (int64_t run = 0; run < count / ShortSums::kRun; ++run) {
    const Word* first = words + run * ShortSums::kRun;
    const auto low = hn::Xor(hn::BitCast(kBytes, hn::LoadU(kWords, first)), shift);
    const auto high = hn::Xor(hn::BitCast(kBytes, hn::LoadU(kWords, first + 4)), shift);
    largest =
        hn::Max(largest, across(kSquares, saturating(squares(low), squares(high)), saturating));
    if (shifted) continue;
    const auto correction = hn::Neg(across(kSums, shift_term(low) + shift_term(high), wrapping));
    hn::StoreN(hn::BitCast(kWords, correction), kWords, words + count + run, 1);
  }
  return hn::ReduceMax(kSquares, largest);
}

// Rounds again, more coarsely, until the codes keep the limits of ShortSums. Returns the magnitude
// that 127 stands for.
HWY_INLINE float round_in_runs(const float* row, int64_t count, float largest, bool shifted,
                               Word* words) {
  if (!shifted) {
    const float pair = largest_of(count, [&](auto part) INGOT_LAMBDA {
      const Floats x = part.read(row);
      return hn::Abs(x + hn::Shuffle2301(x));
    });
    largest = std::max(largest, pair);
  }
  const int limit = shifted ? ShortSums::kWeightNorm : ShortSums::kActivationNorm;
  for (;;) {
    round_to_bytes(row, count, 127 / largest, shifted, words);
    const int square = measure_runs(words, count / 4, shifted);
    if (square <= limit * limit) return largest;
    largest *= std::sqrt(static_cast<float>(square)) / (limit - 1);
    if (!std::isfinite(largest)) return NAN;  // no scale helps a row that holds a NaN
  }
}

// Encodes what rounding with `factor` leaves out, which also replaces the row.
HWY_NOINLINE inline void round_remainders(const Rotation& rotation, float* row, int64_t count,
                                          float factor, Word* words) {
  for (int64_t at = 0; at < count; at += kLanes) {
    const Floats x = load(row + at);
    store(hn::MulSub(x, splat(factor), hn::ConvertTo(kF32, rounded(x * splat(factor)))), row + at);
  }
  round_to_bytes(row, count, kRemainderScale, rotation.shifted, words);
  if (rotation.in_runs) measure_runs(words, count / 4, rotation.shifted);
}

// A row is rounded after the next one is mixed, by when its largest magnitude has been found.
inline void encode_i8(const Rotation& rotation, const Rows& rows, const EncodedRows& to,
                      float* scratch) {
  const int64_t count = Rotation::padded(rotation.width);
  const int64_t groups = Rotation::block(rotation.width) / Rotation::kGroup;
  const auto mixed = [&](int64_t row) INGOT_LAMBDA { return scratch + row % 2 * count; };
  float largest = 0;
  float factor = 0;
  for (int64_t row = 0; row <= rows.count; ++row) {
    float earlier_largest = largest;
    const float earlier_factor = factor;
    if (row < rows.count) {
      to.biases[row] = balance_and_mix(rotation, rows[row], mixed(row));
      largest = groups == 4   ? mix_groups<4>(mixed(row), count)
                : groups == 2 ? mix_groups<2>(mixed(row), count)
                              : mix_groups<1>(mixed(row), count);
      factor = 127 / largest;
    }
    if (row == 0) continue;
    Word* const words = to.words + (row - 1) * to.stride;
    if (rotation.in_runs) {
      earlier_largest =
          round_in_runs(mixed(row - 1), count, earlier_largest, rotation.shifted, words);
    } else if (!rotation.remainders) {
      round_to_bytes(mixed(row - 1), count, earlier_factor, rotation.shifted, words);
    }
    if (rotation.remainders)
      round_remainders(rotation, mixed(row - 1), count, 127 / earlier_largest, words);
    to.scales[row - 1] = earlier_largest * (1.0F / 127);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
