// Which instruction sets Highway compiles for, and the choice between them. Include it first.
#pragma once

#include "ops/cpu/instruction_set.h"

// The baseline, AVX2 and AVX-512. Later targets add nothing that these routines use.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_NEON_BF16 | HWY_RVV)

namespace ingot::cpu {

// A maker is null where the build has no such target. It is told whether it may use VNNI.
template <class Table>
Table make_for_this_processor(Table (*avx512)(bool), Table (*avx2)(bool), Table (*baseline)(bool)) {
  const InstructionSet& set = instruction_set();
  if (avx512 && set.width == VectorWidth::avx512) return avx512(set.vnni);
  if (avx2 && set.width == VectorWidth::avx2) return avx2(set.vnni);
  return baseline(false);
}

}  // namespace ingot::cpu

#define INGOT_MAKE_FOR_THIS_PROCESSOR(make)                            \
  make_for_this_processor<decltype(HWY_STATIC_DISPATCH(make)(false))>( \
      HWY_CHOOSE_AVX3(make), HWY_CHOOSE_AVX2(make), HWY_STATIC_DISPATCH(make))
