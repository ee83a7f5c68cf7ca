// What the two forms of `compare` share.
#pragma once

#include "arguments.h"

namespace run_model {

struct Level {
  ingot::Precision precision;
  std::string name;
};

// `exact`, and those to measure against it.
std::vector<Level> levels_of(const CompareArguments& arguments);

Status compare_layers(const CompareArguments& arguments);

}  // namespace run_model
