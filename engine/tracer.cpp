// Keeps plans of its own, whose outputs are the wanted tensors.
#include "engine/tracer.h"

#include "engine/token_batch.h"
#include "runtime/error.h"

namespace ingot {

std::vector<InnerTensor> Tracer::run(InputTensors inputs) {
  const Model& model = executor_.model();
  check_inputs(model.inputs(), inputs);
  std::vector<int64_t> bindings;
  const auto accepts = [&](const auto& traced) { return traced.plan->bind(inputs, bindings); };
  const auto traced = tensor_plans_.find(accepts, [&] {
    InnerValues inner{selection_};
    auto plan = in_context(
        [&] { return model.path().string(); },
        [&] { return plan_for_tensors(model.source(), inputs, model.options().fusion, &inner); });
    if (!plan->bind(inputs, bindings)) fail("a plan does not accept its own inputs");
    model.compile(*plan, nullptr);
    return std::make_shared<Traced<TensorPlan>>(std::move(plan), std::move(inner.outputs));
  });
  std::vector<const void*> data;
  traced->plan->gather_inputs(inputs, data);
  const Sequence whole{bindings};
  return collect(traced->plan, traced->outputs, {std::span(&whole, 1), data});
}

std::vector<InnerTensor> Tracer::run(const TokenModel& tokens, std::span<const int32_t> ids) {
  const TokenRequest request{.ids = ids};
  const TokenPlan::Sizes sizes = TokenPlan::sizes_of(request);
  const auto accepts = [&](const auto& traced) { return traced.plan->graph.facts.hold(sizes); };
  const auto find = [&](const TokenPlan::Sizes* made_for, const auto& suits) {
    return token_plans_.find(suits, [&] {
      InnerValues inner{selection_};
      auto plan = tokens.make_plan({}, made_for, &inner);
      return std::make_shared<Traced<TokenPlan>>(std::move(plan), std::move(inner.outputs));
    });
  };
  // As in the text jobs, the plan for ordinary sizes comes first, since it can be probed.
  auto traced = find(nullptr, [](const auto& each) { return each.plan->ordinary; });
  if (!accepts(*traced)) traced = find(&sizes, accepts);
  TokenBatch batch;
  return collect(traced->plan, traced->outputs,
                 batch.assemble(*traced->plan, std::span(&request, 1), nullptr));
}

std::vector<InnerTensor> Tracer::collect(const std::shared_ptr<const Plan>& plan,
                                         const std::vector<InnerValue>& names, Batch batch) {
  std::vector<InnerTensor> results;
  std::vector<void*> data;
  for (const Value output : plan->graph.outputs) {
    const Tensor tensor =
        Tensor::zeros(output->type, evaluate(output->shape, batch.sequences[0].bindings));
    results.push_back({names[results.size()], tensor});
    data.push_back(tensor.data);
  }
  batch.outputs = data;
  executor_.run(plan, batch);
  return results;
}

}  // namespace ingot
