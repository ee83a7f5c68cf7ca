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
  const Value weights = is_linear_layer(node) ? node->inputs[1] : nullptr;
  return has_rows(node) && std::ranges::all_of(node->inputs, [&](Value x) {
           if (!x->is_static) return has_rows(x) && (!elementwise || x->count() == node->count());
           return x == weights || x->rank() == 0 || x->count() == x->shape.back();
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

void select_single_rows(Graph& graph) {
  int selections_left = 64;  // each goes through the whole graph
  Rewriter(graph).rewrite([&](Rewriter& rewriter, Value node) -> Value {
    const auto* op = node->as<ViewOp>();
    if (op == nullptr || node->is_static || !is_float(node->type)) return nullptr;
    const Value rows = node->inputs[0];
    if (rows->rank() == 0 || !rewriter.has_one_reader(rows)) return nullptr;
    const Dim& width = rows->shape.back();
    const Axis factors = op->view.flattened();
    if (factors.empty() || factors.size() > 2 || factors.back() != Factor{width, 1}) return nullptr;
    const Factor batch = factors.size() == 2 ? factors[0] : Factor{1, width};
    const auto length = rows->count().divide_exactly(width);
    const auto first = op->view.offset.divide_exactly(width);
    const auto step = batch.stride.divide_exactly(width);
    if (!length || !first || !step || *step == 0 || *length == batch.extent ||
        !is_row_wise(rows, *length) || --selections_left < 0) {
      return nullptr;
    }
    const Value indices = rewriter.range(*first, batch.extent, *step);
    return rewriter.reshape(select_rows(rewriter, rows, *length, indices), node->shape);
  });
}

}  // namespace ingot
