// The inner loop of every matrix product, in f32, i16 and i8.
#if defined(INGOT_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_MULTIPLY_INL_H
#undef INGOT_MULTIPLY_INL_H
#else
#define INGOT_MULTIPLY_INL_H
#endif

#include <hwy/cache_control.h>

#include <utility>

#include "ops/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

// Six rows of this many vectors of sums leave just enough registers for the operands.
inline constexpr int kPanelVectors = HWY_REGISTERS / 8;
inline constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
inline constexpr bool kMayHaveVnni = HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2;

// Highway offers VNNI only together with extensions that many processors with VNNI lack.
template <Arithmetic kArithmetic>
HWY_INLINE Floats add_vnni_products(Floats sum, [[maybe_unused]] Floats a,
                                    [[maybe_unused]] Floats b) {
#undef INGOT_VNNI
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
#define INGOT_VNNI(name) asm(name " %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw))
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
#define INGOT_VNNI(name) asm("%{vex%} " name " %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw))
#endif
#ifdef INGOT_VNNI
  if constexpr (kArithmetic == Arithmetic::i16) {
    INGOT_VNNI("vpdpwssd");
  } else {
    INGOT_VNNI("vpdpbusd");
  }
#endif
  return sum;
}

template <Arithmetic kArithmetic, bool kVnni>
HWY_INLINE Floats add_products(Floats sum, Floats a, Floats b) {
  if constexpr (kArithmetic == Arithmetic::f32) {
    return hn::MulAdd(a, b, sum);
  } else if constexpr (kVnni) {
    return add_vnni_products<kArithmetic>(sum, a, b);
  } else if constexpr (kArithmetic == Arithmetic::i16) {
    return hn::BitCast(
        kF32, hn::BitCast(kI32, sum) +
                  hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, a), hn::BitCast(kI16, b)));
  } else {
    // See ShortSums.
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
    // GCC would put all of a step's multiplies before its adds, and run out of registers.
    Floats pairs;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs.raw)
        : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    const auto pairs = hn::SatWidenMulPairwiseAdd(kI16, hn::BitCast(kU8, a), hn::BitCast(kI8, b));
    return hn::BitCast(kF32, hn::BitCast(kI16, sum) + pairs);
#endif
  }
}

// The sums that stay in registers. In i8 the left operand is unsigned, unless `kSwapped`.
template <Arithmetic kArithmetic, bool kVnni, int kRows, int kVectors, bool kSwapped = false>
class SumBlock {
 public:
  HWY_INLINE SumBlock() {
    for_each(0, [](Floats& sum, int64_t /*at*/) INGOT_LAMBDA { sum = hn::Zero(kF32); });
  }

  // Calls `visit(sum, its place in a matrix whose rows are `stride` apart)`.
  template <class Visit>
  HWY_INLINE void for_each(int64_t stride, const Visit& visit) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      visit(sums_[i / kVectors][i % kVectors], i / kVectors * stride + i % kVectors * kLanes);
    }
  }
  // Starts each row's sums from one word.
  HWY_INLINE void start_from(const Word* words, int64_t stride) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums_[i / kVectors][i % kVectors] = splat(words[i / kVectors * stride]);
    }
  }
  HWY_INLINE void write(Word* to, int64_t stride) {
    for_each(stride, [&](Floats sum, int64_t at) INGOT_LAMBDA { store(sum, to + at); });
  }

  // Adds each row's integers, times its scale, to floats. Leaves zeros.
  HWY_INLINE void move_scaled(const float* scales, int64_t scales_stride, float* to,
                              int64_t stride) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Floats scale = splat(scales[row * scales_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        float* const at = to + row * stride + v * kLanes;
        store(hn::MulAdd(from_integer_bits(sums_[row][v]), scale, load(at)), at);
        sums_[row][v] = hn::Zero(kF32);
      }
    }
  }

  // One step of depth.
  HWY_INLINE void add(const Word* a, int64_t a_stride, const Word* b) {
    Floats right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = load(b + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Floats left = splat(a[row * a_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums_[row][v] = add_products<kArithmetic, kVnni>(sums_[row][v], kSwapped ? right[v] : left,
                                                         kSwapped ? left : right[v]);
      }
    }
  }

 private:
  Floats sums_[kRows][kVectors];
};

// Memory that is read just once should not push code and small tables out of the caches.
HWY_INLINE void fetch_once(const Word* from, int64_t words) {
#pragma GCC unroll 4
  for (int64_t at = 0; at < words; at += kLineWords) __builtin_prefetch(from + at, 0, 0);
}

template <Arithmetic kArithmetic, bool kVnni, int kRows, bool kStreams>
HWY_NOINLINE void multiply_block(const Product& product) {
  constexpr int64_t kStreamLead = 2048;
  Word* const out = product.sums;
  constexpr bool kShortSums = kArithmetic == Arithmetic::i8 && !kVnni;
  SumBlock<kArithmetic, kVnni, kRows, kPanelVectors, kShortSums> sums;
  const Word* a = product.a;
  const Word* b = product.b;
  const int64_t a_stride = product.a_stride;
  const auto* upcoming = static_cast<const char*>(product.upcoming);
  const int64_t upcoming_step = product.upcoming_step;
  const auto add_until = [&](const Word* end) INGOT_LAMBDA {
    for (; a != end; ++a, b += kPanelColumns) {
      if constexpr (kStreams) {
        fetch_once(b + kStreamLead, kPanelColumns);
      } else {
        __builtin_prefetch(upcoming, 0, 2);
        if constexpr (kRows < kStripRows) __builtin_prefetch(upcoming + upcoming_step / 2, 0, 2);
      }
      upcoming += upcoming_step;
      sums.add(a, a_stride, b);
    }
  };
  if constexpr (kShortSums) {
    if (!product.accumulate) sums.write(out, kPanelColumns);
    const Word* const corrections = a + product.run_terms;
    for (int64_t run = 0, runs = product.depth / ShortSums::kRun; run < runs; ++run) {
      sums.start_from(corrections + run, a_stride);
      add_until(a + ShortSums::kRun);
      sums.for_each(kPanelColumns, [&](Floats halves, int64_t at) INGOT_LAMBDA {
        const Floats ones = hn::BitCast(kF32, hn::Set(kI16, 1));
        store(add_products<Arithmetic::i16, false>(load(out + at), halves, ones), out + at);
      });
    }
  } else if constexpr (kArithmetic == Arithmetic::i16) {
    if (!product.accumulate) sums.write(out, kPanelColumns);
    const Word* scales = a + product.run_terms;
    for (int64_t left = product.depth, run = product.run; left > 0; left -= run) {
      add_until(a + std::min(run, left));
      sums.move_scaled(scales++, a_stride, out, kPanelColumns);
    }
  } else {
    constexpr bool kRounds = kArithmetic == Arithmetic::f32;  // then earlier sums are added last
    if (product.accumulate && !kRounds) {
      sums.for_each(kPanelColumns,
                    [&](Floats& sum, int64_t at) INGOT_LAMBDA { sum = load(out + at); });
    }
    add_until(a + product.depth);
    if (product.accumulate && kRounds) {
      sums.for_each(kPanelColumns,
                    [&](Floats& sum, int64_t at) INGOT_LAMBDA { sum = sum + load(out + at); });
    }
    sums.write(out, kPanelColumns);
  }
}

template <Arithmetic kArithmetic, bool kVnni, bool kStreams, int... kIndices>
constexpr auto blocks_by_rows(std::integer_sequence<int, kIndices...> /*rows*/) {
  return std::array{multiply_block<kArithmetic, kVnni, kIndices + 1, kStreams>...};
}

template <Arithmetic kArithmetic, bool kVnni>
void multiply(const Product& product) {
  constexpr auto kRows = std::make_integer_sequence<int, kStripRows>{};
  static constexpr std::array kBlocks{blocks_by_rows<kArithmetic, kVnni, false>(kRows),
                                      blocks_by_rows<kArithmetic, kVnni, true>(kRows)};
  kBlocks[product.streams][product.rows - 1](product);
}

// The rounding error of a running sum grows with its length, so a long one is made of short ones.
inline void multiply_floats(const Product& product) {
  constexpr int64_t kRun = 128;
  Product run = product;
  for (int64_t left = product.depth; left > kRun; left -= kRun) {
    run.depth = kRun;
    multiply<Arithmetic::f32, false>(run);
    run.a += kRun;
    run.b += kRun * kPanelColumns;
    run.upcoming = static_cast<const char*>(run.upcoming) + kRun * run.upcoming_step;
    run.depth = left - kRun;
    run.accumulate = true;
  }
  multiply<Arithmetic::f32, false>(run);
}

inline std::array<Multiply, 3> multipliers([[maybe_unused]] bool vnni) {
  using enum Arithmetic;
  if constexpr (kMayHaveVnni) {
    if (vnni) return {multiply_floats, multiply<i16, kMayHaveVnni>, multiply<i8, kMayHaveVnni>};
  }
  return {multiply_floats, multiply<i16, false>, multiply<i8, false>};
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
