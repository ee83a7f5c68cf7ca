// Scales a linear layer's sums, and applies its bias, activation, gate and residual.
#if defined(INGOT_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_EPILOGUE_INL_H
#undef INGOT_EPILOGUE_INL_H
#else
#define INGOT_EPILOGUE_INL_H
#endif

#include "ops/cpu/simd/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <Arithmetic kArithmetic, Activation kActivation>
HWY_NOINLINE void finish_rows(const Epilogue& given) {
  constexpr Accuracy kAccuracy = kArithmetic == Arithmetic::i8 ? Accuracy::rough : Accuracy::full;
  const Epilogue e = given;  // a copy, which the stores below cannot change
  const auto affine = [&](int64_t row, int64_t column) INGOT_LAMBDA {
    Floats sum = load(e.sums + row * kPanelColumns + column);
    Floats bias = load(e.biases + column);
    if constexpr (kArithmetic == Arithmetic::i8) {
      sum = hn::BitCast(kF32, hn::BitCast(kI32, sum) - hn::BitCast(kI32, load(e.offsets + column)));
      bias = bias + splat(e.row_biases[row]);
    }
    if constexpr (kArithmetic != Arithmetic::f32)
      sum = from_integer_bits(sum) * splat(e.row_scales[row]);
    return hn::MulAdd(sum, load(e.column_scales + column), bias);
  };
  const auto finish_vector = [&](int64_t row, auto part, bool gated) INGOT_LAMBDA {
    Floats y = activated<kActivation, kAccuracy>(affine(row, part.at));
    if (gated) y = y * affine(row, part.at + kPanelColumns / 2);
    return e.residual ? y + part.read(e.residual + row * e.stride) : y;
  };
  for (int64_t row = 0; row < e.rows; ++row) {
    float* result = e.result + row * e.stride;
    if (e.columns < kPanelColumns) {
      for_each_vector(e.columns, [&](auto part) INGOT_LAMBDA {
        part.write(finish_vector(row, part, e.gated), result);
      });
      continue;
    }
    Floats y[kPanelVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) y[v] = finish_vector(row, Whole{v * kLanes}, false);
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) store(y[v], result + v * kLanes);
  }
}

inline void finish(const Epilogue& epilogue) {
  with_activation(epilogue.activation, [&](auto kind) INGOT_LAMBDA {
    constexpr Activation kActivation = decltype(kind)::value;
    switch (epilogue.arithmetic) {
      case Arithmetic::f32:
        return finish_rows<Arithmetic::f32, kActivation>(epilogue);
      case Arithmetic::i16:
        return finish_rows<Arithmetic::i16, kActivation>(epilogue);
      case Arithmetic::i8:
        return finish_rows<Arithmetic::i8, kActivation>(epilogue);
    }
  });
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
