// A model that takes tokens, and its plans for jobs on them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/model.h"
#include "engine/token_plan.h"

namespace ingot {

// Safe to share between threads.
class TokenModel {
 public:
  // Fails unless the model takes token ids. `empty_text` is the special tokens round any text.
  explicit TokenModel(std::shared_ptr<const Model> model, std::vector<int32_t> empty_text = {});

  const std::shared_ptr<const Model>& model() const { return model_; }

  std::shared_ptr<const TokenPlan> plan(const TokenJob& job) const;  // for ordinary sizes
  std::shared_ptr<const TokenPlan> plan(const TokenJob& job, const TokenPlan::Sizes& sizes) const;

  // What the graph's tables allow, if it has such tables.
  std::optional<int64_t> max_positions(const TokenJob& job) const;
  std::optional<int64_t> vocabulary_size(const TokenJob& job) const;

  // Compiles what plan_for_tokens gives, and does not keep it.
  std::shared_ptr<const TokenPlan> make_plan(const TokenJob& job, const TokenPlan::Sizes* sizes,
                                             InnerValues* inner = nullptr) const;

 private:
  void compile(TokenPlan& plan) const;

  std::shared_ptr<const Model> model_;
  std::vector<int32_t> empty_text_;
  mutable PlanCache<TokenPlan> plans_;
};

}  // namespace ingot
