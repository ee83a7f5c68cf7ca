// Compiles attention for each vector width, and picks one.
#include "ops/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/attention_routines.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

#include "ops/cpu/simd/attention-inl.h"
#include "ops/cpu/simd/attention_chunk-inl.h"
#include "ops/cpu/simd/attention_i8-inl.h"
#include "ops/cpu/simd/attention_in_place-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <bool kVnni, class Work>
HWY_INLINE void with_tiled(const AttentionTask& task, const Work& work) {
  using enum Arithmetic;
  if (task.reads_in_place) {
    work(TiledAttention<PagedChunk<f32, InPlaceProducts>>(task));
  } else if (task.format.arithmetic == f32) {
    work(TiledAttention<PagedChunk<f32, AttentionProducts<f32, false>>>(task));
  } else {
    work(TiledAttention<PagedChunk<i16, AttentionProducts<i16, kVnni>>>(task));
  }
}

template <bool kVnni>
void attend(const AttentionTask& task) {
  RowSet written;
  // Without VNNI, i8 products saturate, and are hardly faster than i16.
  if constexpr (kVnni) {
    if (task.tries_i8 && TiledAttention<I8Chunk>(task).try_rows(written)) return;
  }
  with_tiled<kVnni>(task, [&](auto&& tiled) HWY_ATTR { tiled.run(written); });
}

template <bool kVnni>
void attend_chunk(const AttentionTask& task, int64_t chunk, Word* states) {
  with_tiled<kVnni>(task, [&](auto&& tiled) HWY_ATTR { tiled.run_chunk(chunk, states); });
}

template <bool kVnni>
void merge_chunks(const AttentionTask& task, const Word* states, int64_t chunks) {
  with_tiled<kVnni>(task, [&](auto&& tiled) HWY_ATTR { tiled.merge_chunks(states, chunks); });
}

AttentionRoutines make_attention_routines(bool vnni) {
  if (vnni) {
    return {append_to_cache, attend<kMayHaveVnni>, attend_chunk<kMayHaveVnni>,
            merge_chunks<kMayHaveVnni>, finish_carried};
  }
  return {append_to_cache, attend<false>, attend_chunk<false>, merge_chunks<false>, finish_carried};
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

const AttentionRoutines& attention_routines() {
  static const AttentionRoutines chosen = INGOT_MAKE_FOR_THIS_PROCESSOR(make_attention_routines);
  return chosen;
}

}  // namespace ingot::cpu
#endif
