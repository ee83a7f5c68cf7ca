// Runs together the neighbouring requests that one plan accepts, which is nearly always all.
#include "engine/token_session.h"

#include "engine/split_session.h"

namespace ingot {

TokenSession::TokenSession(std::shared_ptr<const TokenModel> model, std::shared_ptr<Group> group)
    : model_(std::move(model)), executor_(model_->model()) {
  if (group) split_ = std::make_shared<SplitSession>(std::move(group), *model_, executor_);
}

bool TokenSession::run(const TokenJob& job, std::span<const TokenRequest> requests) {
  if (split_) {
    split_->run(job, requests, results_, result_starts_);
    return true;
  }
  result_starts_.assign(1, 0);
  while (!requests.empty()) {
    const auto plan = model_->plan(job, TokenPlan::sizes_of(requests[0]));
    if (plan->cache_refusal) return false;
    const Value output = plan->graph.outputs[0];
    const size_t start = result_starts_.back();
    size_t count = 0;
    for (; count < requests.size(); ++count) {
      const TokenPlan::Sizes sizes = TokenPlan::sizes_of(requests[count]);
      if (count > 0 && !plan->graph.facts.hold(sizes)) break;
      size_t bytes = size_of(output->type);
      for (const Dim& size : output->shape) bytes *= size.evaluate(sizes);
      result_starts_.push_back(result_starts_.back() + bytes);
    }
    if (results_.size() < result_starts_.back()) results_.resize(result_starts_.back());
    executor_.run(plan, batch_.assemble(*plan, requests.first(count), results_.data() + start));
    requests = requests.subspan(count);
  }
  return true;
}

}  // namespace ingot
