// A model with the tokenizer and the settings that lie beside it.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "engine/token_model.h"
#include "text/tokenizer/tokenizer.h"

namespace ingot {

// Safe to share between threads.
class TextModel {
 public:
  // Jobs on token ids work without a tokenizer.json.
  // `sentence_folder` has sentence-transformers' files, if they do not lie beside the model.
  // `tokenizer_json` takes the place of that file.
  explicit TextModel(const std::shared_ptr<const Model>& model,
                     const std::filesystem::path& sentence_folder = {},
                     std::string_view tokenizer_json = {});

  const Model& model() const { return *tokens_->model(); }
  const std::shared_ptr<const TokenModel>& tokens() const { return tokens_; }
  // The path that sentence-transformers' files lie beside.
  const std::filesystem::path& sentence_anchor() const { return sentence_anchor_; }
  bool has_tokenizer() const { return tokenizer_.has_value(); }
  const Tokenizer& tokenizer() const;  // fails if there is none

  std::optional<size_t> find_output(std::string_view name) const;
  std::optional<size_t> states_output() const;  // if one is named as the tokens' hidden states
  std::optional<std::string> mask_token() const;
  // Fails, naming the command to use instead, unless the model is a language model.
  size_t logits_output() const;
  // Fails if the job's rows are too narrow to score every token, as a classifier's are.
  void require_vocabulary_logits(const TokenJob& job) const;
  // The least of what the graph's tables and the model's configuration allow.
  std::optional<int64_t> max_positions(const TokenJob& job) const;
  // The same, and the tokenizer's limit.
  std::optional<int64_t> max_text_length(const TokenJob& job) const;
  // Cuts texts on the tokenizer's side, to `max_length` or, if that is 0, to `max_text_length`.
  EncodeOptions encode_options(const TokenJob& job, size_t max_length) const;
  int64_t tokens_in_a_batch() const;

 private:
  std::filesystem::path sentence_anchor_;
  std::optional<Tokenizer> tokenizer_;
  std::shared_ptr<const TokenModel> tokens_;
};

}  // namespace ingot
