// Measures how fast this processor can multiply and read.
#pragma once

#include <map>
#include <string_view>

#include "ops/cpu/arithmetic.h"

namespace ingot::cpu {

// The one that a kernel's name mentions, or else f32.
Arithmetic arithmetic_of(std::string_view kernel);

// Each figure is for all threads together. It takes about 0.1 s the first time that it is asked
// for.
class Peak {
 public:
  explicit Peak(int threads) : threads_(threads) {}

  // Of the kernels' own inner loop, on data in the level 1 cache. A term counts as two.
  double operations_per_second(Arithmetic arithmetic);
  // Reading this many bytes again and again, from whichever cache holds that many.
  double bytes_per_second(double footprint);

 private:
  int threads_;
  std::map<Arithmetic, double> multiplying_;
  std::map<int64_t, double> reading_;
};

}  // namespace ingot::cpu
