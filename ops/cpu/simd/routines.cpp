// Compiles the routines for each vector width, and picks one set.
#include "ops/cpu/simd/routines.h"

#include "ops/cpu/instruction_set.h"

// The baseline, AVX2 and AVX-512. Later targets add nothing that these routines use.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_NEON_BF16 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

#include "ops/cpu/simd/attention-inl.h"
#include "ops/cpu/simd/encode-inl.h"
#include "ops/cpu/simd/epilogue-inl.h"
#include "ops/cpu/simd/multiply-inl.h"
#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

Routines make_routines(bool vnni) {
  return {.panel_columns = kPanelColumns,
          .multiply = multipliers(vnni),
          .finish = finish,
          .encode_i16 = encode_i16,
          .encode_i8 = encode_i8,
          .transpose = transpose,
          .normalise = normalise,
          .activate = activate_row,
          .rotate_halves = rotate_halves,
          .softmax = softmax_row,
          .mapper = mapper,
          .sum = sum_row,
          .arg_max = arg_max_row,
          .store_page = store_page,
          .attend = attend};
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {
namespace {

Routines choose_routines() {
  const InstructionSet& set = instruction_set();
#if HWY_TARGETS & HWY_AVX3
  if (set.width == VectorWidth::avx512) return N_AVX3::make_routines(set.vnni);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (set.width == VectorWidth::avx2) return N_AVX2::make_routines(set.vnni);
#endif
  return HWY_STATIC_DISPATCH(make_routines)(false);
}

}  // namespace

const Routines& routines() {
  static const Routines chosen = choose_routines();
  return chosen;
}

}  // namespace ingot::cpu
#endif
