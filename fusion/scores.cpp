// Searches back from the softmax, through arithmetic and views, for the product of Q and K.
#include "fusion/scores.h"

#include <algorithm>
#include <unordered_set>

#include "fusion/known_values.h"
#include "fusion/patterns.h"
#include "ops/matmul.h"

namespace ingot {
namespace {

using Kind = ScoreStep::Kind;

// The steps that an Elementwise applies to operand `scores`, if it is of a kind that masks use.
std::optional<std::vector<ScoreStep>> steps_of(Value node, size_t scores,
                                               std::vector<Trace> others) {
  if (const auto scaled = as_scaled(node); scaled && scaled->value == node->inputs[scores]) {
    return {{{Kind::scale, scaled->factor}}};
  }
  switch (node->as<Elementwise>()->function) {
    case Function::tanh:
      return {{{Kind::tanh}}};
    case Function::add:
      return {{{Kind::add, 1, others}}};
    case Function::subtract:
      if (scores == 0) return {{{Kind::subtract, 1, others}}};
      return {{{Kind::scale, -1}, {Kind::add, 1, others}}};
    case Function::multiply:
      return {{{Kind::multiply, 1, others}}};
    case Function::max:
      if (uniform_number(others[0].value).value_or(0) > -1e30) return std::nullopt;
      return {{{Kind::at_least, 1, others}}};
    case Function::where:
      return {{{scores == 1 ? Kind::keep_if : Kind::keep_unless, 1, others}}};
    default:
      return std::nullopt;
  }
}

std::optional<Scores> search(const Trace& trace, const Facts& facts, int& budget) {
  const Value node = trace.value;
  if (node->type != DType::f32 || node->is_static || --budget < 0) return std::nullopt;
  if (const auto* matmul = node->as<MatMul>()) {
    return matmul->attributes().empty() ? std::optional(Scores{trace}) : std::nullopt;
  }
  if (node->as<Elementwise>() == nullptr) return std::nullopt;
  std::vector<Trace> operands;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const auto operand = trace.operand(i, facts);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    std::vector<Trace> others = operands;
    others.erase(others.begin() + static_cast<ptrdiff_t>(i));
    const auto steps = steps_of(node, i, others);
    auto scores = steps ? search(operands[i], facts, budget) : std::nullopt;
    if (!scores) continue;
    // A soft cap comes once, and before any mask.
    const auto scales = [](const ScoreStep& step) { return step.kind == Kind::scale; };
    if (steps->front().kind == Kind::tanh && !std::ranges::all_of(scores->steps, scales)) continue;
    scores->steps.insert(scores->steps.end(), steps->begin(), steps->end());
    return scores;
  }
  return std::nullopt;
}

}  // namespace

bool Scores::feed_back() const {
  Values later;
  for (const ScoreStep& step : steps) {
    for (const Trace& operand : step.operands) later.push_back(operand.value);
  }
  // Only nodes after the product can depend on it, which keeps this search short.
  for (std::unordered_set<Value> seen; !later.empty();) {
    const Value node = later.back();
    later.pop_back();
    if (node == product.value) return true;
    if (node->id < product.value->id || !seen.insert(node).second) continue;
    later.insert(later.end(), node->inputs.begin(), node->inputs.end());
  }
  return false;
}

std::optional<Scores> summarise_scores(const Trace& trace, const Facts& facts) {
  int budget = 200;  // nodes to visit: shared operands could make the search exponential
  return search(trace.through_views(facts), facts, budget);
}

}  // namespace ingot
