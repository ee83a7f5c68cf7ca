// A model with the tokenizer and the settings that lie beside it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/token_model.h"
#include "text/kept.h"
#include "text/model_files.h"
#include "text/settings.h"
#include "text/tokenizer/tokenizer.h"

namespace ingot {

class SentenceFiles;

// Reads every file as it is made, so that all of its jobs agree. Safe to share between threads.
class TextModel {
 public:
  // Jobs on token ids work without a tokenizer.json.
  // `tokenizer_json` takes the place of that file.
  TextModel(const std::shared_ptr<const Model>& model, const ModelPlace& place,
            std::string_view tokenizer_json);
  explicit TextModel(const std::shared_ptr<const Model>& model)
      : TextModel(model, ModelPlace(model->path()), {}) {}

  const Model& model() const { return *tokens_->model(); }
  const std::shared_ptr<const TokenModel>& tokens() const { return tokens_; }
  // One of the files that the constructor lists, such as config.json.
  const Settings& settings(std::string_view name) const { return settings_.at(name).get(); }
  const SentenceFiles& sentence_files() const { return *sentence_files_.get(); }
  const Origin& origin() const { return origin_; }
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
  Origin origin_;
  std::map<std::string_view, Kept<Settings>> settings_;
  Kept<std::shared_ptr<const SentenceFiles>> sentence_files_;
  std::optional<Tokenizer> tokenizer_;
  std::shared_ptr<const TokenModel> tokens_;
};

}  // namespace ingot
