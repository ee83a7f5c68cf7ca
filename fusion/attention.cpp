// Recognises attention: a MatMul of a softmax of a MatMul. Roles follow from the indices.
//
// The traces here have three axes until the heads are known: [group, row, column], where a group
// is one head of one sequence.
#include <algorithm>
#include <array>

#include "fusion/attention_mask.h"
#include "fusion/known_values.h"
#include "fusion/patterns.h"
#include "fusion/recognisers.h"
#include "ops/matmul.h"

namespace ingot {
namespace {

Shape batch_axes(Value matrices) { return {matrices->shape.begin(), matrices->shape.end() - 2}; }

// One operand of a MatMul at [batch..., free index, summed index].
View operand_view(Value matmul, size_t side) {
  const Value operand = matmul->inputs[side];
  Shape shape = batch_axes(matmul);
  shape.insert(shape.end(), operand->shape.end() - 2, operand->shape.end());
  View view = View::broadcast(operand->shape, shape);
  if (side == 1) std::swap(view.axes.back(), view.axes.end()[-2]);
  return view;
}

Trace grouped_operand(Value matmul, size_t side) {
  const View view = operand_view(matmul, side);
  const View batch{0, {view.axes.begin(), view.axes.end() - 2}};
  return {matmul->inputs[side], {0, {batch.flattened(), view.axes.end()[-2], view.axes.back()}}};
}

// The operand of the product that stays the same along the trace's axis `fixed`: Q does along the
// keys, and K along the queries.
std::optional<Trace> product_operand(const Trace& product, size_t side, size_t fixed,
                                     const Facts& facts) {
  View rows = operand_view(product.value, side);
  const Axis channels = rows.axes.back();
  const Dim& others = product.value->shape.end()[side == 0 ? -1 : -2];
  rows.axes.pop_back();
  rows.axes.insert(rows.axes.end() - static_cast<ptrdiff_t>(side),
                   View::strided({others}, {0}).axes[0]);
  const auto view = compose(product.view, rows, facts);
  if (!view || !is_broadcast(view->axes[fixed])) return std::nullopt;
  return Trace{product.value->inputs[side],
               {view->offset, {view->axes[0], view->axes[3 - fixed], channels}}};
}

// Goes back through views and scalar factors, which it gathers.
Trace without_scale(Trace trace, const Facts& facts, double& scale) {
  trace = trace.through_views(facts);
  for (int step = 0; step < kMostFactorsGathered; ++step) {
    const auto scaled = as_scaled(trace.value);
    if (!scaled) break;
    const auto inner = trace.operand(scaled->value == trace.value->inputs[0] ? 0 : 1, facts);
    if (!inner) break;
    scale *= scaled->factor;
    trace = *inner;
  }
  return trace;
}

// The p of where(is_nan(p), 0, p).
std::optional<Trace> without_nan_guard(const Trace& trace, const Facts& facts) {
  const Values& x = trace.value->inputs;
  const bool guards = applies(trace.value, Function::where) && applies(x[0], Function::is_nan) &&
                      x[0]->inputs[0] == x[2] && uniform_number(x[1]) == 0;
  return guards ? trace.operand(2, facts) : std::nullopt;
}

// Splits the group axis into [batch, head]. The trace is copied if its factors do not allow that.
Trace with_heads(Builder& builder, const Trace& trace, const Dim& batch, int64_t heads) {
  const Shape shape = trace.view.shape();
  const View split = View::dense({batch, heads, shape[1], shape[2]});
  const View groups{0, {trace.view.axes[0]}};
  if (const auto both = compose(View::dense({batch, heads}), groups, builder.facts())) {
    const std::vector<Axis>& axes = trace.view.axes;
    return {trace.value, {trace.view.offset, {both->axes[0], both->axes[1], axes[1], axes[2]}}};
  }
  return {builder.view(trace.value, trace.view), split};
}

// The innermost constant part of the groups that Q, K and V each reach with one stride, leaving
// one stride for the batch. The product's own axes get the first say.
int64_t count_heads(Value product, const std::array<Trace, 3>& operands, const Facts& facts) {
  const Shape axes = batch_axes(product);
  std::vector<Dim> candidates;
  if (axes.size() > 1) candidates.push_back(ingot::product(std::span(axes).subspan(1)));
  for (const Trace& operand : operands) {
    const Axis& groups = operand.view.axes[0];
    if (groups.size() > 1) candidates.push_back(extent_of({groups.begin() + 1, groups.end()}));
  }
  const Dim groups = ingot::product(axes);
  candidates.push_back(groups.is_constant() ? groups : groups.terms()[0].coefficient);
  std::erase_if(candidates, [&](const Dim& heads) {
    return !heads.is_constant() || heads.constant_term() < 1 || !groups.divide_exactly(heads);
  });
  const auto leaves_one_stride = [&](const Dim& heads) {
    const View split = View::dense({*groups.divide_exactly(heads), heads});
    return std::ranges::all_of(operands, [&](const Trace& operand) {
      const auto both = compose(split, {0, {operand.view.axes[0]}}, facts);
      return both && both->axes[0].size() <= 1;
    });
  };
  const auto best = std::ranges::find_if(candidates, leaves_one_stride);
  if (best != candidates.end()) return best->constant_term();
  return candidates.empty() ? 1 : candidates[0].constant_term();
}

// A zero stride innermost in both heads' axes means that several query heads share K and V.
int64_t share_heads(Trace& key, Trace& value) {
  Axis& key_heads = key.view.axes[1];
  Axis& value_heads = value.view.axes[1];
  if (key_heads.empty() || value_heads.empty() || key_heads.back() != value_heads.back() ||
      key_heads.back().stride != 0) {
    return 1;
  }
  const int64_t sharers = key_heads.back().extent.constant_term();
  key_heads.pop_back();
  value_heads.pop_back();
  return sharers;
}

Value build(Builder& builder, Value product, size_t weights_side, Attention attention,
            std::array<Trace, 3> operands, std::vector<ScoreStep> steps) {
  Facts& facts = builder.facts();
  auto& [query, key, value] = operands;
  attention.heads = count_heads(product, operands, facts);
  attention.batch = *extent_of(query.view.axes[0]).divide_exactly(attention.heads);
  attention.queries = extent_of(query.view.axes[1]);
  attention.keys = extent_of(key.view.axes[1]);
  attention.head_size = facts.pin(extent_of(query.view.axes[2]));
  attention.value_size = facts.pin(extent_of(value.view.axes[2]));
  const auto split = [&](Trace& trace) {
    trace = with_heads(builder, trace, attention.batch, attention.heads);
  };
  std::ranges::for_each(operands, split);
  for (ScoreStep& step : steps) std::ranges::for_each(step.operands, split);
  attention.kv_heads = attention.heads / share_heads(key, value);

  Values inputs;
  const std::array strides{&attention.query, &attention.key, &attention.value};
  for (size_t i = 0; i < operands.size(); ++i) {
    const StridedOperand operand = strided_operand(builder, operands[i], true);
    inputs.push_back(operand.value);
    *strides[i] = operand.strides;
  }
  apply_score_steps(builder, steps, attention, inputs);
  const std::vector<int> order =
      weights_side == 0 ? std::vector{0, 2, 1, 3} : std::vector{0, 2, 3, 1};
  return builder.reshape(builder.transpose(builder.add(attention, inputs), order), product->shape);
}

Value recognise(Builder& builder, Value product, size_t weights_side, Refusals& refusals) {
  const Facts& facts = builder.facts();
  Attention attention;
  Trace weights = grouped_operand(product, weights_side).through_views(facts);
  if (const auto unguarded = without_nan_guard(weights, facts)) {
    weights = *unguarded;
    attention.rule.zero_empty_rows = true;
  }
  const auto* softmax = weights.value->as<Softmax>();
  if (softmax == nullptr || softmax->logarithm) return nullptr;
  const auto refuse = [&](const char* reason) {
    refusals[weights.value->name] = reason;
    return nullptr;
  };
  if (product->type != DType::f32) return refuse("it is not in float32");
  if (!weights.runs_along(2, softmax->axis, facts)) {
    return refuse("it is not over the axis that the product with the values sums");
  }
  const auto scores = summarise_scores({weights.value->inputs[0], weights.view}, facts);
  if (!scores) return refuse("its input is not a scaled, masked product of queries and keys");
  if (scores->feed_back()) return refuse("its mask is computed from the scores");

  for (const size_t query_side : {0, 1}) {
    const auto query = product_operand(scores->product, query_side, 2, facts);
    const auto key = product_operand(scores->product, 1 - query_side, 1, facts);
    if (!query || !key) continue;
    Trace value = grouped_operand(product, 1 - weights_side);
    std::swap(value.view.axes[1], value.view.axes[2]);
    double scale = 1;
    const std::array operands{without_scale(*query, facts, scale),
                              without_scale(*key, facts, scale), value.through_views(facts)};
    attention.rule.scale = static_cast<float>(scale);
    builder.graph().origin = weights.value->name;
    return build(builder, product, weights_side, attention, operands, scores->steps);
  }
  return refuse("neither operand of the scores' product carries only the keys' index");
}

}  // namespace

Value recognise_attention(Rewriter& rewriter, Value node, Refusals& refusals) {
  const auto* matmul = node->as<MatMul>();
  if (matmul == nullptr || !matmul->attributes().empty() || node->is_static) return nullptr;
  const Value fused = recognise(rewriter, node, 0, refusals);
  return fused != nullptr ? fused : recognise(rewriter, node, 1, refusals);
}

}  // namespace ingot
