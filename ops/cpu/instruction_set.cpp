// Chooses the instruction set, and holds Highway and oneDNN to it.
#include "ops/cpu/instruction_set.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ops/cpu/onednn.h"
#include "runtime/error.h"

namespace ingot::cpu {
namespace {

struct Candidate {
  InstructionSet set;
  int64_t highway_target;
  dnnl_cpu_isa_t onednn_cap;
};

// Best first.
constexpr std::array<Candidate, 5> kCandidates{{
    {{"avx512_vnni", VectorWidth::avx512, true}, HWY_AVX3, dnnl_cpu_isa_avx512_core_vnni},
    {{"avx512", VectorWidth::avx512, false}, HWY_AVX3, dnnl_cpu_isa_avx512_core},
    {{"avx2_vnni", VectorWidth::avx2, true}, HWY_AVX2, dnnl_cpu_isa_avx2_vnni},
    {{"avx2", VectorWidth::avx2, false}, HWY_AVX2, dnnl_cpu_isa_avx2},
    {{"baseline", VectorWidth::baseline, false}, HWY_STATIC_TARGET, dnnl_cpu_isa_sse41},
}};

// Highway has no target for VNNI alone, which many processors of both widths have.
bool has_vnni([[maybe_unused]] VectorWidth width) {
#if HWY_ARCH_X86_64
  return width == VectorWidth::avx512 ? __builtin_cpu_supports("avx512vnni")
                                      : __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

bool is_supported(const Candidate& candidate) {
  return (hwy::SupportedTargets() & candidate.highway_target) != 0 &&
         (!candidate.set.vnni || has_vnni(candidate.set.width));
}

const InstructionSet& choose() {
  auto cap = kCandidates.begin();
  if (const char* name = std::getenv("INGOT_MAX_ISA"); name && *name) {
    cap = std::ranges::find(kCandidates, name, [](const Candidate& c) { return c.set.name; });
    if (cap == kCandidates.end()) {
      fail("INGOT_MAX_ISA: expected baseline, avx2, avx2_vnni, avx512 or avx512_vnni, found \"{}\"",
           name);
    }
    onednn().set_max_cpu_isa(cap->onednn_cap);
  }
  return std::find_if(cap, kCandidates.end() - 1, is_supported)->set;
}

}  // namespace

const InstructionSet& instruction_set() {
  static const InstructionSet& chosen = choose();
  return chosen;
}

}  // namespace ingot::cpu
