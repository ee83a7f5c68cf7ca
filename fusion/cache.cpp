// Checks that each present is its past and the new positions, and moves both into Attention.
#include "fusion/cache.h"

#include <unordered_set>

#include "fusion/patterns.h"
#include "fusion/rewriter.h"
#include "fusion/trace.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// Collects the Concats that extend `past` into `present`: one, or two where K and V are stacked.
// Those of 16 bits are widened or rounded at the graph's edge, which a cache never meets.
bool find_appends(Value past, Value present, std::unordered_set<Value>& appends,
                  const Facts& facts) {
  const Value joined = without_reshape(without_float_cast(present));
  const auto* concat = joined->as<Concat>();
  if (concat == nullptr) return false;
  Dim start;
  for (const Value part : concat->axis == 0 ? joined->inputs : Values{joined}) {
    const Value append = without_reshape(part);
    if (append->as<Concat>() == nullptr || append->inputs.size() != 2) return false;
    const Value earlier = append->inputs[0];
    const Trace source = Trace{earlier, View::dense(earlier->shape)}.through_views(facts);
    if (without_float_cast(source.value) != past || source.view.offset != start ||
        !source.view.is_contiguous()) {
      return false;
    }
    start = start + earlier->count();
    appends.insert(append);
  }
  return start == past->count();
}

// K or V at the new positions alone, if Attention reads it from an append.
std::optional<Trace> new_positions(const Attention& attention, Value append,
                                   const Attention::Strides& strides, int64_t width,
                                   const Facts& facts) {
  const auto* concat = append->as<Concat>();
  if (concat == nullptr) return std::nullopt;
  const auto view_of = [&](const Dim& rows) {
    return View::strided({1, attention.kv_heads, rows, width}, {0, strides.head, strides.row, 1},
                         strides.offset);
  };
  const Value fresh = append->inputs.back();
  if (fresh->shape[concat->axis] != attention.queries ||
      !Trace{append, view_of(attention.keys)}.runs_along(2, concat->axis, facts)) {
    return std::nullopt;
  }
  const View same_coordinates = View::strided(append->shape, dense_strides(fresh->shape));
  const auto view = compose(view_of(attention.queries), same_coordinates, facts);
  if (!view) return std::nullopt;
  return Trace{fresh, *view}.through_views(facts);
}

Value with_cache(Builder& builder, Value node, int layer) {
  Attention attention = *node->as<Attention>();
  Values inputs = node->inputs;
  const auto take_new = [&](size_t input, Attention::Strides& strides, int64_t width) {
    const auto trace = new_positions(attention, inputs[input], strides, width, builder.facts());
    if (!trace) return false;
    const StridedOperand operand = strided_operand(builder, *trace, true);
    inputs[input] = operand.value;
    strides = operand.strides;
    return true;
  };
  if (attention.batch != 1 || !take_new(1, attention.key, attention.head_size) ||
      !take_new(2, attention.value, attention.value_size)) {
    return nullptr;
  }
  attention.cache_layer = layer;
  return builder.add(attention, inputs);
}

}  // namespace

std::optional<std::string> keep_cache_as_state(Graph& graph, const Values& pasts) {
  const auto presents = graph.outputs.end() - std::ssize(pasts);
  std::unordered_set<Value> appends;
  for (size_t i = 0; i < pasts.size(); ++i) {
    if (!find_appends(pasts[i], presents[static_cast<ptrdiff_t>(i)], appends, graph.facts)) {
      return "the present for " + pasts[i]->describe() + " is not it and the new positions";
    }
  }
  for (const Value node : graph.nodes()) {
    if (node->as<Attention>() != nullptr &&
        !(appends.contains(node->inputs[1]) && appends.contains(node->inputs[2]))) {
      return node->describe() + " does not read its keys and values from a present";
    }
  }
  graph.outputs.erase(presents, graph.outputs.end());
  int layers = 0;
  Rewriter(graph).rewrite([&](Rewriter& rewriter, Value node) {
    return node->as<Attention>() != nullptr ? with_cache(rewriter, node, layers++) : nullptr;
  });
  const std::vector<int> uses = graph.use_counts();
  for (const Value past : pasts) {
    if (uses[past->id] > 0) return "something other than Attention reads " + past->describe();
  }
  return std::nullopt;
}

}  // namespace ingot
