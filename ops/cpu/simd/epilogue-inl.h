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
  const Epilogue e = given;  // a copy, which the stores below cannot change
  for (int64_t row = 0; row < e.rows; ++row) {
    const Word* sums = e.sums + row * kPanelColumns;
    const RowTerms terms = kArithmetic == Arithmetic::f32 ? RowTerms{} : e.row_terms[row];
    const auto affine = [&](int64_t column) INGOT_LAMBDA {
      Floats sum = load(sums + column);
      Floats bias = load(e.biases + column);
      if constexpr (kArithmetic == Arithmetic::i8) {
        sum =
            hn::BitCast(kF32, hn::BitCast(kI32, sum) - hn::LoadU(kI32, e.column_offsets + column));
        bias = bias + splat(terms.shared);
      }
      if constexpr (kArithmetic != Arithmetic::f32)
        sum = from_integer_bits(sum) * splat(terms.scale);
      return hn::MulAdd(sum, load(e.column_scales + column), bias);
    };
    for_each_vector(e.columns, [&](auto part) INGOT_LAMBDA {
      Floats y = activated<kActivation>(affine(part.at));
      if (e.gated) y = y * affine(part.at + kPanelColumns / 2);
      if (e.residual) y = y + part.read(e.residual + row * e.stride);
      part.write(y, e.result + row * e.stride);
    });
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
