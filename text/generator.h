// Continues prompts. Prompts and single steps share batches, and sequences leave as they end.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/page_numbers.h"
#include "engine/token_session.h"
#include "text/continuation.h"
#include "text/sampler.h"
#include "text/text_model.h"

namespace ingot {

// Returns false to cancel the whole call.
using GenerationCallback = std::function<bool(const GenerationEvent&)>;

// One thread uses a generator at a time.
class Generator {
 public:
  explicit Generator(std::shared_ptr<const TextModel> model);

  // All prompts are checked before the first event. One that is too long fails the call.
  void generate(std::span<const std::string_view> prompts, const GenerateOptions& options,
                const GenerationCallback& callback);
  void generate_tokens(std::span<const std::span<const int32_t>> prompts,
                       const GenerateOptions& options, const GenerationCallback& callback);
  // A row for each position, by the arithmetic that generates. Valid until the next call.
  std::span<const float> logits(std::span<const int32_t> ids);

  int64_t vocabulary_size() const;  // 0 if the graph does not say
  Executor& executor() { return session_.executor(); }

 private:
  TokenJob job_for(const SamplingOptions& sampling) const;
  bool can_cache(const TokenJob& job, const TokenRequest& request) const;
  void plan_step(bool cached);

  std::shared_ptr<const TextModel> model_;
  TokenSession session_;
  size_t logits_;
  ModelLimits limits_;
  std::optional<int32_t> start_token_;
  PageNumbers pages_;
  Sampler sampler_;
  // The sequences being run are the first `active_`. The rest keep their memory for later ones.
  std::vector<Continuation> continuations_;
  size_t active_ = 0;
  std::vector<TokenRequest> requests_;
};

}  // namespace ingot
