// Gives a model's own results for recorded cases.
#pragma once

#include <span>

#include "gate/text_case.h"

namespace run_model {

class TextJobs {
 public:
  TextJobs(ingot::Model model, ingot::EmbedOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  // The same cases, with each job run that their results call for.
  std::vector<TextCase> run(std::span<const TextCase> cases);

  // The text's vector under each other pooling and normalisation, after the options that ask for
  // it.
  std::vector<std::pair<std::string, std::vector<float>>> other_embeddings(const std::string& text);
  // By how much the logit of `token` is below the best, after the text and then `continuation`.
  float logit_gap(const std::string& text, std::span<const int32_t> continuation, int32_t token);

 private:
  using Cases = std::vector<TextCase*>;

  const ingot::Tokenizer& tokenizer();
  void embed(const Cases& cases);
  void classify(const Cases& cases);
  void rerank(const Cases& cases);
  void generate(const Cases& cases);

  ingot::Model model_;
  ingot::EmbedOptions options_;
  // Each is made on first use.
  std::optional<ingot::Tokenizer> tokenizer_;
  std::optional<ingot::Embedder> embedder_;
  std::optional<ingot::Classifier> classifier_;
  std::optional<ingot::Reranker> reranker_;
  std::optional<ingot::Generator> generator_;
};

}  // namespace run_model
