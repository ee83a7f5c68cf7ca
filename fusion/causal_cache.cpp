// Proves that each operator treats positions one by one, and then moves the positions on.
#include "fusion/causal_cache.h"

#include <algorithm>

#include "fusion/trace.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/rotary.h"

namespace ingot {
namespace {

// Holds of every value that is not static: one axis is the position, and the others are fixed.
class Positions {
 public:
  Positions(const Facts& facts, const Dim& length) : facts_(facts), length_(length) {}

  std::optional<int> axis_of(const Shape& shape) const {
    const auto place = std::ranges::find(shape, length_);
    const auto fixed = std::ranges::count_if(shape, &Dim::is_constant);
    if (place == shape.end() || fixed + 1 != std::ssize(shape)) return std::nullopt;
    return static_cast<int>(place - shape.begin());
  }

  // Whether a position's result is the same however many positions follow it, or come from a cache.
  bool are_kept_apart_by(Value node) const {
    if (!axis_of(node->shape)) return false;
    if (const auto* range = node->as<Range>()) return is_fixed_but_for_length(range->view);
    const Value first = node->inputs.empty() ? nullptr : node->inputs[0];
    const auto is_fixed = [&](size_t axis) { return first->shape[axis].is_constant(); };
    if (const auto* op = node->as<ViewOp>()) {
      return first->is_static ? is_fixed_but_for_length(op->view) : follows({first, op->view});
    }
    if (const auto* op = node->as<Attention>()) return is_causal(*op, node->inputs);
    if (const auto* op = node->as<Softmax>()) return is_fixed(op->axis);
    if (const auto* op = node->as<Scan>()) return is_fixed(op->axis);
    if (const auto* op = node->as<Gather>()) {
      return std::ranges::all_of(std::span(first->shape).subspan(op->axis, node->inputs.size() - 1),
                                 &Dim::is_constant);
    }
    if (node->as<MatMul>() || node->as<LayerNorm>()) return is_fixed(first->rank() - 1);
    // A Reduce or a Concat along the positions would have changed their number.
    return node->is_input() || node->as<Elementwise>() || node->as<Gelu>() || node->as<Rotary>() ||
           node->as<Reduce>() || node->as<Concat>();
  }

 private:
  bool is_fixed_but_for_length(const View& view) const {
    const Axis& along = view.axes[*axis_of(view.shape())];
    const std::vector<Dim> dims = view.dims();
    return along.size() == 1 &&
           std::ranges::count_if(dims, &Dim::is_constant) + 1 == std::ssize(dims);
  }

  // Whether the trace reads each position at that position, and in a way that no length affects.
  bool follows(const Trace& trace) const {
    const Shape& shape = trace.value->shape;
    const auto own = axis_of(trace.view.shape());
    const auto theirs = axis_of(shape);
    if (!own || !theirs || !trace.runs_along(*own, *theirs, facts_)) return false;
    Shape one_position = shape;
    one_position[*theirs] = 1;
    const auto within = compose(trace.view, View::broadcast(one_position, shape), facts_);
    return within && is_fixed_but_for_length(*within);
  }

  bool is_causal(const Attention& op, const Values& inputs) const {
    const auto reads = [&](size_t input, const Attention::Strides& at, int64_t heads,
                           int64_t width) {
      return follows(
          {inputs[input], View::strided({heads, length_, width}, {at.head, at.row, 1}, at.offset)});
    };
    return op.batch == 1 && op.queries == length_ && op.keys == length_ && !op.bias && !op.gate &&
           op.band_high == Dim(0) && op.band_low.value_or(0).is_constant() &&
           op.band_low.value_or(0).constant_term() <= 0 &&
           reads(0, op.query, op.heads, op.head_size) &&
           reads(1, op.key, op.kv_heads, op.head_size) &&
           reads(2, op.value, op.kv_heads, op.value_size);
  }

  const Facts& facts_;
  const Dim& length_;
};

}  // namespace

std::optional<std::string> add_causal_cache(Graph& graph, const Dim& length, const Dim& past) {
  if (length.is_constant()) return "the graph takes only one length";
  const Positions positions(graph.facts, length);
  for (const Value node : ancestors(graph.outputs)) {
    if (!node->is_static && !positions.are_kept_apart_by(node)) {
      return "there is no past, and " + node->describe() + " is not provably causal";
    }
  }
  // What was assumed of the length must hold of all the positions.
  for (const Facts::Guard& guard : std::vector(graph.facts.guards())) {
    const Dim whole = guard.value.substitute(length.symbols()[0], past + length);
    if (guard.kind != Facts::Guard::Kind::not_negative || !graph.facts.at_least(whole, 0)) {
      return "there is no past, and the graph's form depends on the length";
    }
  }

  const auto moved_on = [&](View view) {
    view.offset = view.offset + past * view.axes[*positions.axis_of(view.shape())][0].stride;
    return view;
  };
  // Nodes are added as they are: simplifying could make new ones, which would be moved on twice.
  Values moved = graph.nodes();
  int layers = 0;
  for (const Value node : ancestors(graph.outputs)) {
    if (node->is_static || node->is_input()) continue;
    graph.origin = node->name;
    Values inputs = node->inputs;
    for (Value& input : inputs) input = moved[input->id];
    Value& result = moved[node->id];
    if (const auto* range = node->as<Range>()) {
      result = graph.add(Range{moved_on(range->view), range->type}, inputs);
    } else if (const auto* op = node->as<ViewOp>(); op != nullptr && inputs[0]->is_static) {
      result = graph.add(ViewOp{moved_on(op->view)}, inputs);
    } else if (const auto* whole = node->as<Attention>()) {
      Attention attention = *whole;
      attention.keys = past + length;
      attention.band_high = past;
      if (attention.band_low) attention.band_low = *attention.band_low + past;
      attention.cache_layer = layers++;
      result = graph.add(attention, inputs);
    } else {
      result = graph.add(node->op, inputs);
    }
  }
  for (Value& output : graph.outputs) output = moved[output->id];
  graph.prune();
  return std::nullopt;
}

}  // namespace ingot
