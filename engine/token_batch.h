// Lays token requests out as a backend's batch.
#pragma once

#include <span>
#include <vector>

#include "engine/token_plan.h"

namespace ingot {

class TokenBatch {
 public:
  // Checks the requests. The batch lasts until the next call.
  Batch assemble(const TokenPlan& plan, std::span<const TokenRequest> requests, void* output);

 private:
  std::array<std::vector<int64_t>, TokenPlan::kInputs> inputs_;
  std::vector<TokenPlan::Sizes> sizes_;
  std::vector<Sequence> sequences_;
  std::vector<const void*> input_data_;
  void* output_ = nullptr;
};

}  // namespace ingot
