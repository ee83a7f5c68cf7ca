// Scales a linear layer's sums, and applies its bias, activation, gate and residual.
#if defined(INGOT_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_EPILOGUE_INL_H
#undef INGOT_EPILOGUE_INL_H
#else
#define INGOT_EPILOGUE_INL_H
#endif

#include <bit>

#include "ops/cpu/simd/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

struct RowTerms {
  float scale;
  float shared;  // the centred row times the other operand's means
};

// What turns one vector of columns' sums into values.
template <Arithmetic kArithmetic>
struct ColumnTerms {
  HWY_INLINE void read(const Epilogue& epilogue, int64_t column) {
    scale = load(epilogue.column_scales + column);
    bias = load(epilogue.biases + column);
    offset = hn::BitCast(kI32, load(epilogue.offsets + column));
  }
  HWY_INLINE Floats apply(Floats sum, RowTerms row) const {
    if constexpr (kArithmetic == Arithmetic::f32) return hn::MulAdd(sum, scale, bias);
    return hn::MulAdd(hn::ConvertTo(kF32, hn::BitCast(kI32, sum) - offset),
                      scale * splat(row.scale), bias + splat(row.shared));
  }

  Floats scale, bias;
  Integers offset;
};

template <Arithmetic kArithmetic, Activation kActivation, bool kGated>
HWY_NOINLINE void finish_rows(const Epilogue& epilogue) {
  constexpr Accuracy kAccuracy = kArithmetic == Arithmetic::i8 ? Accuracy::rough : Accuracy::full;
  constexpr int kResults = kGated ? kPanelVectors / 2 : kPanelVectors;
  // Locals, since for all the compiler knows, the stores below change the epilogue.
  ColumnTerms<kArithmetic> terms[kPanelVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) terms[v].read(epilogue, v * kLanes);
  const int64_t columns = epilogue.columns;
  const int64_t stride = epilogue.stride;
  const Word* sums = epilogue.sums;
  const float* residual = epilogue.residual;
  float* result = epilogue.result;
  for (int64_t row = 0; row < epilogue.rows; ++row, sums += kPanelColumns) {
    RowTerms own{};
    if constexpr (kArithmetic != Arithmetic::f32)
      own = {epilogue.row_scales[row], epilogue.row_biases[row]};
    Floats y[kResults];
#pragma GCC unroll 4
    for (int v = 0; v < kResults; ++v) {
      y[v] = activated<kActivation, kAccuracy>(terms[v].apply(load(sums + v * kLanes), own));
      if constexpr (kGated)
        y[v] = y[v] * terms[kResults + v].apply(load(sums + (kResults + v) * kLanes), own);
    }
    const auto write = [&](Floats value, auto part) INGOT_LAMBDA {
      part.write(residual ? value + part.read(residual + row * stride) : value,
                 result + row * stride);
    };
    if (columns == kResults * kLanes) {
#pragma GCC unroll 4
      for (int v = 0; v < kResults; ++v) write(y[v], Whole{v * kLanes});
    } else {
      std::array<float, kResults * kLanes> values;
#pragma GCC unroll 4
      for (int v = 0; v < kResults; ++v) store(y[v], &values[v * kLanes]);
      for_each_vector(columns,
                      [&](auto part) INGOT_LAMBDA { write(load(&values[part.at]), part); });
    }
  }
}

template <Arithmetic kArithmetic, Activation kActivation>
HWY_INLINE void finish_in(const Epilogue& epilogue) {
  if (epilogue.gated) return finish_rows<kArithmetic, kActivation, true>(epilogue);
  finish_rows<kArithmetic, kActivation, false>(epilogue);
}

inline void finish(const Epilogue& epilogue) {
  with_activation(epilogue.activation, [&](auto kind) INGOT_LAMBDA {
    constexpr Activation kActivation = decltype(kind)::value;
    if (epilogue.arithmetic == Arithmetic::i8)
      return finish_in<Arithmetic::i8, kActivation>(epilogue);
    finish_in<Arithmetic::f32, kActivation>(epilogue);  // i16's sums are floats too
  });
}

inline void add_remainders(const Word* products, const Word* offsets, const Word* more_offsets,
                           int64_t rows, Word* sums) {
  const auto integers = [](const Word* from) INGOT_LAMBDA { return hn::BitCast(kI32, load(from)); };
  for (int64_t at = 0; at < rows * kPanelColumns; at += kLanes) {
    const int64_t column = at % kPanelColumns;
    Integers exact = integers(products + at) - integers(offsets + column);
    if (more_offsets) exact = exact - integers(more_offsets + column);
    const Integers steps =
        hn::RoundingShiftRight<std::countr_zero(unsigned{kRemainderScale})>(exact);
    store(hn::BitCast(kF32, integers(sums + at) + steps), sums + at);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
