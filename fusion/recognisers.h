// The rules that `fuse` applies, each with a Rewriter::Rule's contract.
#pragma once

#include <map>
#include <string>

#include "fusion/rewriter.h"

namespace ingot {

Value recognise_layer_norm(Rewriter& rewriter, Value node);
Value fold_into_layer_norm(Rewriter& rewriter, Value node);
Value recognise_activation(Rewriter& rewriter, Value node);
Value recognise_softmax(Rewriter& rewriter, Value node);
Value recognise_rotary(Rewriter& rewriter, Value node);

// Bias, activation, gate and residual, into a product with weights.
Value fold_into_linear_layer(Rewriter& rewriter, Value node);
// Scalar factors before or after any MatMul.
Value fold_matmul_scale(Rewriter& rewriter, Value node);
// Makes linear layers that read one tensor, as Q, K and V do, into slices of a single one.
void merge_sibling_layers(Rewriter& rewriter);

// Why a Softmax, by its name, is not part of an Attention.
using Refusals = std::map<std::string, std::string>;
Value recognise_attention(Rewriter& rewriter, Value node, Refusals& refusals);

}  // namespace ingot
