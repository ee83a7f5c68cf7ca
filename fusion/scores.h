// Summarises a softmax's input as a MatMul and the steps that follow it.
#pragma once

#include <optional>
#include <vector>

#include "fusion/frame.h"

namespace ingot {

struct ScoreStep {
  enum class Kind { scale, tanh, add, subtract, multiply, at_least, keep_if, keep_unless } kind;
  double factor = 1;            // of `scale`
  std::vector<Frame> operands;  // for the last two, the condition and then the replacement
};

struct Scores {
  Frame product;
  std::vector<ScoreStep> steps;  // in the order they apply
};

std::optional<Scores> summarise_scores(const Frame& frame, const Facts& facts);

}  // namespace ingot
