// Puts the requests' tokens back to back.
#include "engine/token_batch.h"

namespace ingot {

Batch TokenBatch::assemble(const TokenPlan& plan, std::span<const TokenRequest> requests,
                           void* output) {
  for (std::vector<int64_t>& input : inputs_) input.clear();
  auto& [ids, type_ids, rows] = inputs_;
  sizes_.resize(requests.size());
  sequences_.clear();
  for (size_t i = 0; const TokenRequest& request : requests) {
    ids.insert(ids.end(), request.ids.begin(), request.ids.end());
    type_ids.insert(type_ids.end(), request.type_ids.begin(), request.type_ids.end());
    type_ids.resize(ids.size());
    rows.insert(rows.end(), request.rows.begin(), request.rows.end());
    sequences_.push_back({sizes_[i++] = TokenPlan::sizes_of(request), request.pages});
  }
  input_data_.assign(plan.graph.inputs().size(), nullptr);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    plan.check_indices(i, inputs_[i].data(), std::ssize(inputs_[i]));
    input_data_[i] = inputs_[i].data();
  }
  output_ = output;
  return {sequences_, input_data_, std::span(&output_, 1)};
}

}  // namespace ingot
