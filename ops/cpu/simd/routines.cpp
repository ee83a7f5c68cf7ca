// Compiles the routines for each vector width, and picks one set.
#include "ops/cpu/simd/routines.h"

#include "ops/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

#include "ops/cpu/simd/encode-inl.h"
#include "ops/cpu/simd/epilogue-inl.h"
#include "ops/cpu/simd/multiply-inl.h"
#include "ops/cpu/simd/rows-inl.h"
#include "ops/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

Routines make_routines(bool vnni) {
  return {.panel_columns = kPanelColumns,
          .multiply = multipliers(vnni),
          .finish = finish,
          .add_remainders = add_remainders,
          .encode_i16 = encode_i16_runs,
          .encode_i8 = encode_i8,
          .transpose = transpose,
          .normalise = normalise,
          .activate = activate_row,
          .rotate_halves = rotate_halves,
          .rotate_pairs = rotate_pairs,
          .softmax = softmax_row,
          .mapper = mapper,
          .sum = sum_row,
          .arg_max = arg_max_row};
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

const Routines& routines() {
  static const Routines chosen = INGOT_MAKE_FOR_THIS_PROCESSOR(make_routines);
  return chosen;
}

}  // namespace ingot::cpu
#endif
