// Turns the steps between Q K^T and the softmax into Attention's scale, band, bias and gate.
#pragma once

#include "fusion/scores.h"

namespace ingot {

// The steps' traces are of [batch, head, query, key]. Sets those attributes of `attention`, whose
// scale so far applies before the steps, and appends the bias and the gate to `inputs`.
void apply_score_steps(Builder& builder, const std::vector<ScoreStep>& steps, Attention& attention,
                       Values& inputs);

}  // namespace ingot
