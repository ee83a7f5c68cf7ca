// The instruction set that the CPU kernels use.
#pragma once

#include <string_view>

namespace ingot::cpu {

enum class VectorWidth { baseline, avx2, avx512 };

struct InstructionSet {
  std::string_view name;
  VectorWidth width;
  bool vnni;  // integer dot products that accumulate in one instruction, without saturating
};

// The best that the processor has and the environment variable INGOT_MAX_ISA allows.
// It is chosen once, and caps oneDNN too.
const InstructionSet& instruction_set();

}  // namespace ingot::cpu
