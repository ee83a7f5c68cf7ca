// Sees the heads of Q and K as one view, and has Attention read both from one Rotary of it.
#include "fusion/joint_rotary.h"

#include "fusion/rewriter.h"
#include "ops/attention.h"
#include "ops/movement.h"
#include "ops/rotary.h"

namespace ingot {
namespace {

constexpr int kHeadAxis = 1;  // of [1, heads, positions, channels]

bool is_shared_by_heads(Value table) {
  return table->rank() < 3 || table->shape[table->rank() - 3] == 1;
}

// The heads of `first`, then those of `second`, if that is a view of one tensor.
Value joined_heads(Builder& builder, Value first, Value second) {
  const auto* op = first->as<ViewOp>();
  if (op == nullptr || first->is_static || second->inputs != first->inputs || first->rank() != 4 ||
      second->rank() != 4 || first->shape[0] != 1) {
    return nullptr;
  }
  const Dim &heads = first->shape[kHeadAxis], &further = second->shape[kHeadAxis];
  View view = op->view;
  view.axes[kHeadAxis] = {{heads + further, first->shape.back()}};
  const Value joined = builder.view(first->inputs[0], view);
  // Equal nodes are shared, so slicing finds the graph's own views.
  const bool covers = builder.slice(joined, kHeadAxis, 0, heads) == first &&
                      builder.slice(joined, kHeadAxis, heads, further) == second;
  return covers ? joined : nullptr;
}

Value with_joint_rotary(Rewriter& rewriter, Value node) {
  if (node->as<Attention>() == nullptr) return nullptr;
  const Value query = node->inputs[0];
  const Value key = node->inputs[1];
  for (const Value rotated : {query, key}) {
    if (rotated->as<Rotary>() == nullptr || !rewriter.has_one_reader(rotated)) return nullptr;
  }
  const Rotary rotary = *query->as<Rotary>();
  if (rotary.interleaved != key->as<Rotary>()->interleaved) return nullptr;
  Values operands = query->inputs;
  for (const size_t table : {1, 2}) {
    if (operands[table] != key->inputs[table] || !is_shared_by_heads(operands[table])) {
      return nullptr;
    }
  }
  operands[0] = joined_heads(rewriter, operands[0], key->inputs[0]);
  if (operands[0] == nullptr) return nullptr;

  Attention attention = *node->as<Attention>();
  attention.key.offset = attention.key.offset + query->count();
  Values inputs = node->inputs;
  inputs[0] = inputs[1] = rewriter.add(rotary, operands);
  return rewriter.add(attention, inputs);
}

}  // namespace

void join_rotaries(Graph& graph) { Rewriter(graph).rewrite(with_joint_rotary); }

}  // namespace ingot
