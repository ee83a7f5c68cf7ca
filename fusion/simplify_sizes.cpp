// Evaluates operators on small tensors of symbolic sizes, so that shape arithmetic never runs.
#include <algorithm>
#include <numeric>

#include "fusion/known_values.h"
#include "fusion/simplify.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot {
namespace {

using Dims = std::vector<Dim>;

std::optional<Dim> apply_to_dims(Function function, const Dims& x, Facts& facts) {
  const auto not_negative = [&] { return facts.at_least(x[0], 0) && facts.at_least(x[1], 1); };
  switch (function) {
    case Function::cast:
      return x[0];
    case Function::negate:
      return -x[0];
    case Function::abs:
      return facts.max(x[0], -x[0]);
    case Function::add:
      return x[0] + x[1];
    case Function::subtract:
      return x[0] - x[1];
    case Function::multiply:
      return x[0] * x[1];
    case Function::divide:
      if (auto exact = x[0].divide_exactly(x[1])) return exact;
      if (!not_negative()) return std::nullopt;
      return facts.floor_divide(x[0], x[1]);
    case Function::modulo:
    case Function::remainder:
      if (!not_negative()) return std::nullopt;
      return x[0] - facts.floor_divide(x[0], x[1]) * x[1];
    case Function::min:
      return facts.min(x[0], x[1]);
    case Function::max:
      return facts.max(x[0], x[1]);
    case Function::equal:
      return facts.equal(x[0], x[1]);
    case Function::less:
      return !facts.at_least(x[0], x[1]);
    case Function::less_or_equal:
      return facts.at_least(x[1], x[0]);
    case Function::where:
      return x[0] == 0 ? x[2] : x[1];
    default:
      return std::nullopt;
  }
}

std::optional<Dims> map_elements(Function function, const Node& node,
                                 const std::vector<Dims>& inputs, Facts& facts) {
  std::vector<Dims> operands(node.count().constant_term());
  for (size_t k = 0; k < inputs.size(); ++k) {
    View::broadcast(node.inputs[k]->shape, node.shape)
        .for_each_position({},
                           [&](int64_t i, int64_t at) { operands[i].push_back(inputs[k][at]); });
  }
  Dims results;
  for (const Dims& x : operands) {
    const bool tests_zero = function == Function::cast && node.type == DType::boolean;
    const auto result = tests_zero ? !facts.equal(x[0], 0) : apply_to_dims(function, x, facts);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<Dims> reduce_all(Reduction reduction, const Dims& values, Facts& facts) {
  if (reduction == Reduction::product) return Dims{product(values)};
  if (reduction == Reduction::sum)
    return Dims{std::accumulate(values.begin(), values.end(), Dim())};
  if (reduction != Reduction::min && reduction != Reduction::max) return std::nullopt;
  Dim best = values.at(0);
  for (const Dim& x : values) {
    best = reduction == Reduction::min ? facts.min(best, x) : facts.max(best, x);
  }
  return Dims{best};
}

// Lets the reference evaluation move tickets that stand for the sizes.
std::optional<Dims> move_elements(const Node& node, const std::vector<Dims>& inputs) {
  Dims table;
  std::vector<Tensor> tickets;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const bool is_index = k > 0 && node.as<Gather>() != nullptr;
    if (is_index && !node.inputs[k]->is_static) return std::nullopt;
    tickets.push_back(Tensor::zeros(DType::i64, evaluate(node.inputs[k]->shape, {})));
    for (int64_t i = 0; const Dim& dim : inputs[k]) {
      tickets.back().set<int64_t>(i++, is_index ? dim.constant_term() : std::ssize(table));
      table.push_back(dim);
    }
  }
  const Tensor moved = Tensor::zeros(DType::i64, evaluate(node.shape, {}));
  node.op->evaluate(tickets, moved, {});
  Dims results(moved.count());
  for (int64_t i = 0; Dim& result : results) result = table[moved.get<int64_t>(i++)];
  return results;
}

}  // namespace

Value simplify_sizes(Builder& builder, const Node& node) {
  const auto fixed = [](const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); };
  const bool integral =
      node.type == DType::i64 || node.type == DType::i32 || node.type == DType::boolean;
  if (!integral || std::ranges::all_of(node.inputs, &Node::is_static) || !fixed(node.shape) ||
      !fixed(node.op->dims()) || node.count().constant_term() > kMaxTrackedElements) {
    return nullptr;
  }
  std::vector<Dims> inputs;
  for (const Value input : node.inputs) {
    auto dims = known_dims(input);
    if (!dims || !fixed(input->shape)) return nullptr;
    inputs.push_back(std::move(*dims));
  }
  std::optional<Dims> results;
  if (const auto* map = node.as<Elementwise>()) {
    results = map_elements(map->function, node, inputs, builder.facts());
  } else if (const auto* reduce = node.as<Reduce>(); reduce != nullptr && node.count() == 1) {
    results = reduce_all(reduce->reduction, inputs[0], builder.facts());
  } else if (node.as<ViewOp>() || node.as<Concat>() || node.as<Gather>()) {
    results = move_elements(node, inputs);
  }
  return results ? builder.integers(*results, evaluate(node.shape, {}), node.type) : nullptr;
}

}  // namespace ingot
