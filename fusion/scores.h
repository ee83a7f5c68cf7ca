// Summarises a softmax's input as a MatMul and the steps that follow it.
#pragma once

#include <optional>
#include <vector>

#include "fusion/trace.h"

namespace ingot {

struct ScoreStep {
  enum class Kind { scale, tanh, add, subtract, multiply, at_least, keep_if, keep_unless } kind;
  double factor = 1;            // of `scale`
  std::vector<Trace> operands;  // for the last two, the condition and then the replacement
};

struct Scores {
  Trace product;
  std::vector<ScoreStep> steps;  // in the order they apply

  // Whether a step's operand is computed from the product, and so is no mask.
  bool feed_back() const;
};

std::optional<Scores> summarise_scores(const Trace& trace, const Facts& facts);

}  // namespace ingot
