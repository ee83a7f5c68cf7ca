// The number formats in which products are summed.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/kernel.h"

namespace ingot::cpu {

enum class Arithmetic : uint8_t { f32, i16, i8 };

// The 32 bits that one vector lane multiplies at a time: one f32, two i16 or four i8.
// Sums are words too: f32, or i32. Integers are stored by their bits.
using Word = float;

constexpr int64_t numbers_per_word(Arithmetic arithmetic) {
  return int64_t{1} << static_cast<int>(arithmetic);
}
constexpr int64_t words_for(Arithmetic arithmetic, int64_t numbers) {
  return divide_up(numbers, numbers_per_word(arithmetic));
}
constexpr std::string_view name_of(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::f32 ? "f32" : arithmetic == Arithmetic::i16 ? "int16" : "int8";
}

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kLineWords = kCacheLine / sizeof(Word);

}  // namespace ingot::cpu
