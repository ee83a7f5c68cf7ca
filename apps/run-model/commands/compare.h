// What the two forms of `compare` share.
#pragma once

#include <array>

#include "arguments.h"

namespace run_model {

struct Level {
  ingot::Precision precision;
  const char* name;
};
inline constexpr std::array<Level, 3> kLevels{{{ingot::Precision::exact, "exact"},
                                               {ingot::Precision::high, "high"},
                                               {ingot::Precision::fast, "fast"}}};

Status compare_layers(const CompareArguments& arguments);

}  // namespace run_model
