// Moves the band and the score terms from positions to slots.
#include "engine/held_keys.h"

#include <algorithm>

namespace ingot {
namespace {

bool every_query_sees(const AttentionProblem& problem, Interval keys) {
  return problem.in_band(problem.queries - 1, keys.begin) && problem.in_band(0, keys.end - 1);
}

HeldKeys in_slots(HeldKeys part, const Stretch& stretch, Interval positions) {
  auto& [problem, operands] = part;
  const int64_t shift = stretch.position - stretch.slot;
  problem.keys_from = positions.begin - shift;
  problem.keys = positions.end - shift;
  problem.band_low -= shift;
  problem.band_high -= shift;
  operands.diagonal -= shift;
  for (auto* strides : {&problem.bias, &problem.gate, &operands.visible_strides}) {
    strides->offset += shift * strides->column;
  }
  problem.rule.outside = -INFINITY;
  return part;
}

}  // namespace

void restrict_to(std::span<const Stretch> stretches, const AttentionProblem& problem,
                 const AttentionOperands& operands, std::vector<HeldKeys>& parts) {
  parts.clear();
  if (problem.queries == 0) return;
  const bool only_band =
      !problem.has_bias && !problem.has_gate && !operands.slopes && !operands.visible;
  for (const Stretch& stretch : stretches) {
    const Interval seen{
        std::max(stretch.position, problem.first_key(0)),
        std::min(stretch.position + stretch.count, problem.end_key(problem.queries - 1))};
    if (seen.size() <= 0) continue;
    HeldKeys part = in_slots({problem, operands}, stretch, seen);
    if (only_band && !parts.empty()) {
      // Keys that all the queries see have no position that matters, so they can join these.
      const AttentionProblem& last = parts.back().problem;
      const Interval earlier{last.keys_from, last.keys};
      if (earlier.end == part.problem.keys_from && every_query_sees(last, earlier) &&
          every_query_sees(part.problem, earlier)) {
        part.problem.keys_from = earlier.begin;
        parts.pop_back();
      }
    }
    parts.push_back(part);
  }
}

}  // namespace ingot
