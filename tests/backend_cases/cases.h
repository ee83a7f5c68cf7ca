// One list of cases that holds every backend to the reference evaluation.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/backend.h"

namespace ingot::cases {

struct Subject {
  std::function<std::unique_ptr<Backend>()> make_backend;
  // For floats, relative to the largest expected value of the output. Integers must be equal.
  double tolerance;
};

struct Case {
  std::string name;  // letters, digits and underscores
  // Throws Error, saying what differs.
  std::function<void(const Subject&)> check;
};

std::vector<Case> all_cases();

}  // namespace ingot::cases
