// Decodes tokens as they come, and looks for stop strings across them.
#include "text/continuation.h"

#include <algorithm>

#include "runtime/backend.h"

namespace ingot {
namespace {

// Where the earliest stop string starts, or the longest end of the text that may become one.
struct StopMatch {
  size_t start;
  bool whole;
};

StopMatch find_stop(std::string_view text, std::span<const std::string> stops) {
  size_t whole = text.size();
  size_t partial = text.size();
  for (const std::string_view stop : stops) {
    whole = std::min(whole, text.find(stop));
    for (size_t start = text.size() - std::min(text.size(), stop.size()); start < partial;
         ++start) {
      if (stop.starts_with(text.substr(start))) partial = start;
    }
  }
  return whole < text.size() ? StopMatch{whole, true} : StopMatch{partial, false};
}

}  // namespace

int64_t ModelLimits::most_positions(size_t prompt_length, const GenerateOptions& options) const {
  const auto most = static_cast<size_t>(std::min(positions, pages * kPageTokens));
  const size_t length = prompt_length + std::clamp<size_t>(options.max_tokens, 1, INT32_MAX);
  const size_t allowed = options.max_length > 0 ? std::min(length, options.max_length) : length;
  return static_cast<int64_t>(std::min(std::max(allowed - 1, prompt_length), most));
}

void Continuation::start(size_t prompt, std::span<const int32_t> ids, const Tokenizer* tokenizer) {
  prompt_ = prompt;
  prompt_length_ = ids.size();
  tokens_.assign(ids.begin(), ids.end());
  if (tokenizer != nullptr) decoder_.emplace(*tokenizer, ids);
  text_.clear();
  given_out_ = 0;
  cached = 0;
  pages.clear();
}

GenerationEvent Continuation::append(int32_t token, const GenerateOptions& options,
                                     const ModelLimits& limits) {
  tokens_.push_back(token);
  Finish finish = Finish::not_yet;
  if (!options.ignore_eos && std::ranges::count(limits.end_tokens, token) > 0) {
    finish = Finish::end_token;
  } else if (generated() == options.max_tokens || tokens_.size() == options.max_length) {
    finish = Finish::max_tokens;
  } else if (std::ssize(tokens_) > limits.positions) {
    finish = Finish::last_position;
  } else if (std::ssize(tokens_) > limits.pages * kPageTokens) {
    finish = Finish::cache_full;
  }
  text_.erase(0, given_out_);
  if (decoder_ && finish != Finish::end_token) text_ += decoder_->push(token);
  if (decoder_ && finish != Finish::not_yet) text_ += decoder_->finish();
  const StopMatch stop = find_stop(text_, options.stop);
  given_out_ = stop.whole || finish == Finish::not_yet ? stop.start : text_.size();
  return {prompt_, token, std::string_view(text_).substr(0, given_out_),
          stop.whole ? Finish::stop_string : finish};
}

}  // namespace ingot
