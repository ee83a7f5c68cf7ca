// Pushes a Gather of rows back through the operators that treat each row alone.
#include "fusion/select_rows.h"

#include <algorithm>
#include <unordered_map>

#include "fusion/rewriter.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot {
namespace {

bool is_row_wise(Value node, const Dim& length) {
  const auto has_rows = [&](Value x) {
    return x->rank() > 0 && x->shape.back().is_constant() && x->count() == length * x->shape.back();
  };
  if (is_reshape(node)) return true;
  const bool elementwise = node->as<Elementwise>() != nullptr;
  if (!elementwise && !is_linear_layer(node) && !node->as<LayerNorm>() && !node->as<Gelu>()) {
    return false;
  }
  return has_rows(node) && std::ranges::all_of(node->inputs, [&](Value x) {
           return x->is_static || (has_rows(x) && (!elementwise || x->count() == node->count()));
         });
}

}  // namespace

Value select_rows(Builder& builder, Value output, const Dim& length, Value indices) {
  // A node moves only if all of its readers have, or it would be computed twice.
  const Values nodes = ancestors({output});
  std::vector<int> other_readers = builder.graph().use_counts();
  --other_readers[output->id];
  Values moved;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (other_readers[(*node)->id] > 0 || (*node)->is_static || !is_row_wise(*node, length)) {
      continue;
    }
    moved.push_back(*node);
    for (const Value input : (*node)->inputs) --other_readers[input->id];
  }

  std::unordered_map<Value, Value> selections;
  const auto selected = [&](Value value) {
    if (const auto known = selections.find(value); known != selections.end()) return known->second;
    const Dim width = builder.facts().floor_divide(value->count(), length);
    return builder.gather(builder.reshape(value, {length, width}), indices, 0);
  };
  for (auto place = moved.rbegin(); place != moved.rend(); ++place) {
    const Value node = *place;
    builder.graph().origin = node->name;
    Values inputs = node->inputs;
    for (Value& input : inputs) {
      if (!input->is_static) {
        input = selected(input);
      } else if (node->as<Elementwise>() != nullptr) {
        input = builder.reshape(input, {input->count()});
      }
    }
    selections[node] = is_reshape(node) ? inputs[0] : builder.add(node->op, inputs);
  }
  return selected(output);
}

void select_single_rows(Graph& graph, const Dim& length) {
  if (length.is_constant()) return;
  int selections_left = 64;  // each goes through the whole graph
  Rewriter(graph).rewrite([&](Rewriter& rewriter, Value node) -> Value {
    const auto* op = node->as<ViewOp>();
    if (op == nullptr || !node->count().is_constant() || node->count() == 0) return nullptr;
    const Value rows = node->inputs[0];
    const auto row = op->view.offset.divide_exactly(node->count());
    if (!row || !op->view.is_contiguous() || !is_float(rows->type) ||
        rows->count() != length * node->count() || !rewriter.has_one_reader(rows) ||
        --selections_left < 0) {
      return nullptr;
    }
    const Value index = rewriter.integers({*row}, {1});
    return rewriter.reshape(select_rows(rewriter, rows, length, index), node->shape);
  });
}

}  // namespace ingot
