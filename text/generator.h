// Continues prompts. Prompts and single steps share batches, and sequences leave as they end.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "text/continuation.h"
#include "text/language_model.h"
#include "text/sampler.h"

namespace ingot {

// Returns false to cancel the whole call.
using GenerationCallback = std::function<bool(const GenerationEvent&)>;

// One thread uses a generator at a time.
class Generator {
 public:
  // With a group, every rank makes the same calls, inside Group::call.
  explicit Generator(std::shared_ptr<const TextModel> model, std::shared_ptr<Group> group = {});

  // All prompts are checked before the first event. One that is too long fails the call.
  void generate(std::span<const std::string_view> prompts, const GenerateOptions& options,
                const GenerationCallback& callback);
  void generate_tokens(std::span<const std::span<const int32_t>> prompts,
                       const GenerateOptions& options, const GenerationCallback& callback);
  // f32 [positions, vocabulary], by the arithmetic that generates.
  Tensor logits(std::span<const int32_t> ids);

  LanguageModel& model() { return model_; }
  const LanguageModel& model() const { return model_; }

 private:
  void set_limits(std::span<const std::span<const int32_t>> prompts, const GenerateOptions& options,
                  const TokenJob& job);
  int64_t tokens_for_all_ranks() const;
  int64_t tokens_in_a_step(const TokenJob& job) const;
  void plan_step(bool cached, int64_t most);
  void choose_tokens(const GenerateOptions& options);
  bool append_tokens(const GenerateOptions& options, const GenerationCallback& callback);

  LanguageModel model_;
  ModelLimits limits_;
  std::vector<Sampler> samplers_;  // one for each thread
  // The sequences being run are the first `active_`, oldest first. The rest keep their memory for
  // later ones.
  std::vector<Continuation> continuations_;
  size_t active_ = 0;
  std::vector<TokenRequest> requests_;
  std::vector<int32_t> chosen_;  // by request
};

}  // namespace ingot
