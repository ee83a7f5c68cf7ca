// One prompt as it is continued: its tokens, its text so far, and when it ends.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/sampler.h"
#include "text/tokenizer/tokenizer.h"

namespace ingot {

struct GenerateOptions {
  size_t max_tokens = 64;
  SamplingOptions sampling;
  std::vector<std::string> stop;  // the text ends before the first of these
  bool ignore_eos = false;
  size_t batch_size = 0;  // most prompts to run together
  // The first prompt's number, for a caller that passes its prompts in several calls.
  size_t first_prompt = 0;
  size_t max_length = 0;  // of the prompt and the new tokens together; 0 is no limit
  // Most positions in the cache, rounded up to whole pages. 0 takes half of the spare memory.
  size_t cache_tokens = 0;
};

enum class Finish { not_yet, end_token, stop_string, max_tokens, last_position, cache_full };

// Each prompt's events come in order, and the last has a `finish`. Prompts interleave.
struct GenerationEvent {
  size_t prompt;                 // its index in the call
  std::optional<int32_t> token;  // an end token is included
  std::string_view text;         // whole characters; empty for a model without a tokenizer
  Finish finish;
};

// What ends a continuation, beside its options.
struct ModelLimits {
  std::span<const int32_t> end_tokens;
  int64_t positions, pages;

  // That a prompt of this length and its continuation can come to run. A last token is never run.
  int64_t most_positions(size_t prompt_length, const GenerateOptions& options) const;
};

class Continuation {
 public:
  void start(size_t prompt, std::span<const int32_t> ids, const Tokenizer* tokenizer);
  // The event's text lasts until the next call.
  GenerationEvent append(int32_t token, const GenerateOptions& options, const ModelLimits& limits);

  size_t prompt() const { return prompt_; }
  size_t generated() const { return tokens_.size() - prompt_length_; }
  std::span<const int32_t> tokens() const { return tokens_; }

  // The generator's own state.
  int64_t cached = 0;  // positions in `pages`
  int64_t last_row = 0;
  std::vector<int32_t> pages;
  int64_t most_pages = 0;
  std::optional<size_t> request;  // of this step, if it gives a token

 private:
  size_t prompt_ = 0, prompt_length_ = 0;
  std::vector<int32_t> tokens_;
  std::optional<StreamDecoder> decoder_;
  std::string text_;  // given out last time, then held back as the possible start of a stop string
  size_t given_out_ = 0;
};

}  // namespace ingot
