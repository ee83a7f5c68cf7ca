// How likely a language model finds each token of a text.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/language_model.h"

namespace ingot {

struct ScoreOptions {
  // Puts the model's start token first, unless it is there, so that the text's first is scored too.
  bool add_start_token = false;
  // A text beyond the model's positions is read in windows this far apart. 0 refuses such a text.
  size_t stride = 0;
  size_t batch_size = 0;    // most texts to run together
  size_t cache_tokens = 0;  // as in GenerateOptions
  size_t first_text = 0;    // the first text's number, for messages
};

struct TextScore {
  std::vector<int32_t> ids;
  std::vector<float> log_probabilities;  // natural, of each id after the first

  double log_probability() const;
  double perplexity() const;  // NaN if there are fewer than two ids
};

std::vector<TextScore> score(LanguageModel& model, std::span<const std::string_view> texts,
                             const ScoreOptions& options);
std::vector<TextScore> score_tokens(LanguageModel& model,
                                    std::span<const std::span<const int32_t>> texts,
                                    const ScoreOptions& options);

}  // namespace ingot
