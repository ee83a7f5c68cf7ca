// Starts a runner for each plan on first use.
#include "engine/executor.h"

#include "runtime/cancellation.h"

namespace ingot {

Executor::Executor(std::shared_ptr<const Model> model)
    : model_(std::move(model)), workspace_(model_->make_workspace()) {}

void Executor::run(const std::shared_ptr<const Plan>& plan, const Batch& batch) {
  throw_if_cancelled();  // not every backend looks within a pass
  const auto started = started_.find(
      [&](const Started& known) { return known.plan == plan; },
      [&] { return std::make_shared<Started>(plan, plan->program->start(*workspace_)); });
  std::vector<NodeTime> times;
  started->runner->run(batch, profile_ != nullptr ? &times : nullptr);
  const size_t pass = profile_ != nullptr ? profile_->size() : 0;
  for (const auto& [node, start_seconds, seconds] : times) {
    profile_->push_back({node->name, std::string(node->op ? node->op->name() : "Input"),
                         plan->program->kernel_of(node), start_seconds, seconds, pass,
                         work_of(node, batch.sequences)});
  }
}

}  // namespace ingot
