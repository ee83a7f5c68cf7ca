// Builds a plan's graph until its facts settle.
#include "engine/plan.h"

#include <algorithm>

#include "engine/index_bounds.h"
#include "engine/token_inputs.h"
#include "fusion/affine.h"
#include "fusion/patterns.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// The input whose elements the indices are, or null.
Value input_behind(Value value) {
  constexpr int kMostCasts = 8;
  for (int casts = 0; casts <= kMostCasts; ++casts) {
    if (value->type != DType::i64 && value->type != DType::i32) break;
    value = without_reshape(value);
    if (value->is_input()) return value;
    if (!applies(value, Function::cast)) break;
    value = value->inputs[0];
  }
  return nullptr;
}

std::vector<int64_t> find_table_rows(const Graph& graph) {
  std::vector<int64_t> rows(graph.inputs().size());
  for (const Value node : graph.nodes()) {
    const auto* gather = node->as<Gather>();
    if (gather == nullptr) continue;
    const Dim& size = node->inputs[0]->shape[gather->axis];
    const Value indices = input_behind(node->inputs[1]);
    if (indices == nullptr || !size.is_constant()) continue;
    const auto input = std::ranges::lower_bound(graph.inputs(), indices->id, {}, &Node::id);
    int64_t& least = rows[input - graph.inputs().begin()];
    if (least == 0 || size.constant_term() < least) least = size.constant_term();
  }
  return rows;
}

struct TableRead {
  Dim last, size;
};

// How far a node reads into a constant table, if the sizes alone say.
std::optional<TableRead> table_read(Value node, const Facts& facts) {
  if (node->inputs.empty() || !node->inputs[0]->is_static) return std::nullopt;
  const Value table = node->inputs[0];
  if (const auto* op = node->as<ViewOp>()) {
    if (const auto bounds = bounds_of(op->view, facts)) return {{bounds->high, table->count()}};
  } else if (const auto* gather = node->as<Gather>()) {
    const auto last = largest_count(node->inputs[1]);
    if (last) return {{facts.resolve(*last), table->shape[gather->axis]}};
  }
  return std::nullopt;
}

}  // namespace

void Plan::check_indices(size_t input, const void* data, int64_t count) const {
  const int64_t rows = table_rows[input];
  if (rows == 0) return;
  const Value node = graph.inputs()[input];
  const Tensor indices{.type = node->type,
                       .data = static_cast<std::byte*>(const_cast<void*>(data))};
  // ONNX counts a negative index from the end, but no token has such an id.
  const int64_t least = node->name == kIdsInput ? 0 : -rows;
  for (int64_t i = 0; i < count; ++i) {
    if (const auto index = indices.get<int64_t>(i); index < least || index >= rows) {
      fail("{} holds {}, but the model's table for it has {} rows", node->describe(), index, rows);
    }
  }
}

std::optional<int64_t> Plan::table_limit(const Dim& positions) const {
  std::optional<int64_t> least;
  for (const Value node : graph.nodes()) {
    const auto read = table_read(node, graph.facts);
    if (!read || positions.is_constant()) continue;
    const auto [step, first] = read->last.divide(positions);
    if (!step.is_constant() || !first.is_constant() || step.constant_term() <= 0) continue;
    const int64_t limit = (read->size - 1 - first).constant_term() / step.constant_term();
    least = std::min(limit, least.value_or(limit));
  }
  return least;
}

void specialise(Plan& plan, Facts facts, const BuildGraph& build) {
  // Each new start follows the loss of a symbol or of an input's freedom, so this ends. But there
  // may be hundreds, so what they throw away is limited too.
  constexpr double kMostWasted = 0x1p29, kWorkPerNode = 128;
  double wasted = 0;
  for (std::vector<std::string> constant_inputs;;) {
    plan.graph = Graph();
    plan.graph.facts = std::move(facts);
    Builder builder(plan.graph);
    try {
      build(builder, constant_inputs);
      plan.graph.prune();
      builder.folding().check_the_rest(plan.graph);
      break;
    } catch (const Respecialise& request) {
      wasted += builder.folding().spent() + kWorkPerNode * std::ssize(plan.graph.nodes());
      if (wasted > kMostWasted) {
        fail("the sizes and inputs that decide the graph's form are over the limit for its size");
      }
      constant_inputs.insert(constant_inputs.end(), request.constant_inputs.begin(),
                             request.constant_inputs.end());
      facts = std::move(plan.graph.facts);
      facts.restart();
    }
  }
  plan.table_rows = find_table_rows(plan.graph);
}

}  // namespace ingot
