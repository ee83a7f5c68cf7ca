// An attention over all of a sequence, as attentions over the part that one rank holds.
#pragma once

#include <vector>

#include "engine/split_cache.h"
#include "ops/attention_operands.h"

namespace ingot {

// Its keys are some consecutive slots of one rank.
struct HeldKeys {
  AttentionProblem problem;
  AttentionOperands operands;
};

// Fills `parts` with as few as cover the stretches' keys that the problem sees. Under a causal mask
// alone that is one. Keys outside the band never count.
void restrict_to(std::span<const Stretch> stretches, const AttentionProblem& problem,
                 const AttentionOperands& operands, std::vector<HeldKeys>& parts);

}  // namespace ingot
