// Lowers a model with what is known of a text's inputs in place of them.
#include "engine/token_plan.h"

#include "engine/inner_values.h"
#include "engine/token_inputs.h"
#include "fusion/cache.h"
#include "fusion/causal_cache.h"
#include "fusion/joint_rotary.h"
#include "fusion/patterns.h"
#include "fusion/select_rows.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// No two are equal, none is 1, and the smallest model has room for them.
constexpr TokenPlan::Sizes kOrdinarySizes{5, 3, 2};

struct Symbols {
  Dim length, past, rows;
};

Symbols symbols_of(const Facts& facts, const TokenJob& job) {
  const auto symbol = [&](int number) { return facts.resolve(Dim::symbol(number)); };
  return {symbol(0), job.cached ? symbol(1) : 0, symbol(2)};
}

Shape input_shape(const Port& port, const Symbols& sizes, Facts& facts) {
  const auto shape = shape_for_tokens(port, 1, sizes.length, sizes.past);
  if (!shape) fail("input \"{}\" cannot be made from a text", port.name);
  for (size_t axis = 0; port.shape && axis < shape->size(); ++axis) {
    const auto fixed = (*port.shape)[axis].value;
    if (fixed && !facts.require_equal((*shape)[axis], *fixed)) {
      fail(
          "input \"{}\" has the fixed size {} on axis {}, where this text needs {}; export the "
          "model with dynamic axes",
          port.name, *fixed, axis, facts.example((*shape)[axis]));
    }
  }
  return *shape;
}

// A decoder may leave causality to its mask, where 1 lets a query see a key. Without a past
// nothing says that the model is a decoder, or what such a mask means.
Value causal_table(Builder& builder, const OnnxModel& model, const Port& port, const Shape& shape) {
  if (present_outputs(model).empty() || (*port.shape)[2].name != (*port.shape)[3].name) {
    fail("input \"{}\" has rank 4, and cannot be made from a text", port.name);
  }
  const Value visible =
      builder.apply(Function::less_or_equal,
                    {builder.coordinate(shape[3], 3, 4), builder.coordinate(shape[2], 2, 4)});
  return builder.cast(visible, port.type);
}

// Adds the past inputs to `pasts`.
Values make_inputs(Builder& builder, const OnnxModel& model, const TokenJob& job,
                   const Symbols& sizes, Values& pasts) {
  Graph& graph = builder.graph();
  const Value ids = graph.add_input(kIdsInput, DType::i64, {1, sizes.length});
  const Value type_ids = graph.add_input("token_type_ids", DType::i64, {1, sizes.length});
  graph.add_input("rows", DType::i64, {sizes.rows});
  const auto make = [&](const Port& port) -> Value {
    const Role role = role_of(port);
    if (role == Role::other && port.has_default) return nullptr;
    const Shape shape = input_shape(port, sizes, graph.facts);
    switch (role) {
      case Role::ids:
        return builder.cast(ids, port.type);
      case Role::type_ids:
        return builder.cast(type_ids, port.type);
      case Role::positions:
        return builder.cast(builder.reshape(builder.range(sizes.past, sizes.length), shape),
                            port.type);
      case Role::past:
        if (!job.cached) return builder.filled(port.type, 0, shape);
        return pasts.emplace_back(graph.add_input(port.name, port.type, shape));
      case Role::mask:
        return shape.size() == 2 ? builder.filled(port.type, 1, shape)
                                 : causal_table(builder, model, port, shape);
      default:
        return builder.filled(port.type, job.cached, shape);
    }
  };
  Values inputs;
  for (const Port& port : model.inputs()) inputs.push_back(make(port));
  return inputs;
}

Value read_out(Builder& builder, const Port& port, Readout readout, const Symbols& sizes) {
  Value& output = builder.graph().outputs[0];
  // A half-precision file is computed in f32, so its last rounding would only lose.
  output = builder.cast(without_float_cast(output), DType::f32);
  if (readout == Readout::whole) return output;
  if (output->rank() != 3 || output->shape[0] != 1 || output->shape[1] != sizes.length) {
    fail("output \"{}\" has no row for each token: its shape is {}", port.name,
         to_string(output->shape, builder.facts().names()));
  }
  builder.graph().origin = port.name;
  if (readout == Readout::mean || readout == Readout::max) {
    return builder.reduce(readout == Readout::mean ? Reduction::mean : Reduction::max, output, {1},
                          true);
  }
  const Value rows =
      select_rows(builder, output, sizes.length, builder.graph().inputs()[TokenPlan::kRows]);
  if (readout == Readout::log_probabilities) return builder.add(Softmax{1, true}, {rows});
  if (readout == Readout::rows) return rows;
  const Value spoilt =
      builder.apply(Function::is_nan, {builder.reduce(Reduction::sum, rows, {1}, true)});
  return builder.apply(Function::where, {spoilt, builder.scalar(DType::i64, -1),
                                         builder.reduce(Reduction::arg_max, rows, {1}, true)});
}

}  // namespace

TokenPlan::Sizes TokenPlan::sizes_of(const TokenRequest& request) {
  return {std::ssize(request.ids), request.past, std::ssize(request.rows)};
}

std::unique_ptr<TokenPlan> plan_for_tokens(const OnnxModel& model, const TokenJob& job,
                                           const TokenPlan::Sizes* sizes, bool fusion,
                                           InnerValues* inner) {
  auto plan = std::make_unique<TokenPlan>();
  plan->job = job;
  plan->ordinary = sizes == nullptr;
  Facts facts;
  if (plan->ordinary) facts.allow_other_examples();
  for (size_t i = 0; const char* name : {"tokens", "past", "rows"}) {
    facts.add_symbol(name, (plan->ordinary ? kOrdinarySizes : *sizes)[i++]);
  }
  specialise(*plan, facts, [&](Builder& builder, const auto& constant_inputs) {
    if (!constant_inputs.empty()) {
      fail("the graph's form depends on the contents of input \"{}\"", constant_inputs[0]);
    }
    Graph& graph = builder.graph();
    const Symbols symbols = symbols_of(graph.facts, job);
    const bool feeds_past = job.cached && has_past(model);
    Values pasts;
    const Symbols lowered{symbols.length, feeds_past ? symbols.past : 0, symbols.rows};
    const Values inputs = make_inputs(builder, model, job, lowered, pasts);
    if (inner != nullptr) return inner->build(builder, model, inputs, fusion);
    const Values outputs = model.lower(builder, inputs);
    graph.outputs = {outputs.at(job.output)};
    if (feeds_past) {
      for (const size_t present : present_outputs(model)) graph.outputs.push_back(outputs[present]);
    }
    if (fusion) plan->unfused = fuse(graph);
    if (feeds_past) {
      const bool paired = graph.outputs.size() == pasts.size() + 1;
      plan->cache_refusal =
          paired ? keep_cache_as_state(graph, pasts) : "there is not one present for each past";
    } else if (job.cached) {
      plan->cache_refusal = add_causal_cache(graph, symbols.length, symbols.past);
    }
    if (plan->cache_refusal) return;
    if (fusion) join_rotaries(graph);
    if (fusion && job.readout == Readout::whole) select_single_rows(graph);
    graph.outputs[0] = read_out(builder, model.outputs()[job.output], job.readout, symbols);
  });
  const Symbols symbols = symbols_of(plan->graph.facts, job);
  plan->max_positions = plan->table_limit(symbols.past + symbols.length);
  return plan;
}

}  // namespace ingot
