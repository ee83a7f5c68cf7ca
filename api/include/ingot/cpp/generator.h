// Continues prompts, and scores texts.
#pragma once

#include <exception>
#include <functional>

#include "ingot/cpp/group.h"
#include "ingot/cpp/model.h"
#include "ingot/cpp/profiler.h"

namespace ingot {
inline namespace v1 {

// What is not set follows the model's generation_config.json.
struct GenerateOptions {
  std::optional<size_t> max_tokens;
  std::optional<float> temperature;  // 0 is greedy; unset beside a filter, it is not 0
  std::optional<size_t> top_k;       // 0 is all
  std::optional<float> top_p;
  uint64_t seed = 0;
  std::vector<std::string> stop;  // the text ends before the first of these
  bool ignore_eos = false;        // and the model's own stop strings
  size_t batch_size = 0;          // most prompts to run together
  // A prompt's draws depend on the seed and on its number, which counts from this.
  size_t first_prompt = 0;
  std::optional<float> min_p;  // drops tokens less likely than this share of the likeliest
  std::optional<float> repetition_penalty;  // 1 is none
  size_t cache_tokens = 0;  // most positions in the cache; 0 allows half of the spare memory
};

struct ScoreOptions {
  bool add_start_token = false;  // so that the text's first token is scored too
  // A text beyond the model's positions is read in windows this far apart. 0 refuses it.
  size_t stride = 0;
  size_t batch_size = 0;  // most texts to run together
  size_t cache_tokens = 0;
  size_t first_text = 0;  // messages number the texts from this, plus 1
};

struct TextScore {
  TokenIds ids;
  std::vector<float> log_probabilities;  // natural, of each id after the first
  double log_probability;                // their sum
  double perplexity;                     // NaN if there are fewer than two ids
};

enum class Finish {
  not_yet = INGOT_FINISH_NOT_YET,
  end_token = INGOT_FINISH_END_TOKEN,
  stop_string = INGOT_FINISH_STOP_STRING,
  max_tokens = INGOT_FINISH_MAX_TOKENS,
  last_position = INGOT_FINISH_LAST_POSITION,
  cache_full = INGOT_FINISH_CACHE_FULL,
};

// Each prompt's events come in order, and the last has a `finish`. Prompts interleave.
struct GenerationEvent {
  size_t prompt;                 // its index in the call
  std::optional<int32_t> token;  // an end token is included
  std::string_view text;         // whole characters, valid during the callback
  Finish finish;
};
// Returns false to cancel the whole call. What it throws reaches the caller.
using GenerationCallback = std::function<bool(const GenerationEvent&)>;

class Generator {
 public:
  // With a group, every rank makes the same calls, and gets every result.
  explicit Generator(const Model& model, const Group& group = {})
      : handle_(detail::create(ingot_generator_free, ingot_generator_create_split, model.handle(),
                               group.handle())) {}
  explicit Generator(const std::filesystem::path& path) : Generator(Model(path)) {}

  // The continuation, without the prompt.
  std::string generate(std::string_view prompt, const GenerateOptions& options = {}) {
    std::string text;
    stream({prompt}, options, [&](const GenerationEvent& event) {
      text += event.text;
      return true;
    });
    return text;
  }

  // These return false if the callback did. `Texts` is any container of strings or their views.
  template <class Texts = std::vector<std::string_view>>
  bool stream(const Texts& prompts, const GenerateOptions& options,
              const GenerationCallback& callback) {
    return call<ingot_text>(ingot_generator_generate, prompts, options, callback);
  }
  bool stream_tokens(const std::vector<TokenIds>& prompts, const GenerateOptions& options,
                     const GenerationCallback& callback) {
    return call<ingot_token_ids>(ingot_generator_generate_tokens, prompts, options, callback);
  }

  template <class Texts = std::vector<std::string_view>>
  std::vector<TextScore> score(const Texts& texts, const ScoreOptions& options = {}) {
    return score_each<ingot_text>(ingot_generator_score, texts, options);
  }
  std::vector<TextScore> score_tokens(const std::vector<TokenIds>& texts,
                                      const ScoreOptions& options = {}) {
    return score_each<ingot_token_ids>(ingot_generator_score_tokens, texts, options);
  }

  // float32 [positions, vocabulary], by the arithmetic that generates.
  Tensor logits(const TokenIds& ids) {
    return Tensor::make(ingot_generator_logits, handle_.get(), detail::view(ids));
  }

  // 0 if the graph does not say.
  size_t vocabulary_size() const { return ingot_generator_vocabulary_size(handle_.get()); }
  Profiler profiler() { return Profiler(ingot_generator_profiler(handle_.get())); }

 private:
  // Carries an exception round the C frames.
  struct Relay {
    const GenerationCallback& callback;
    std::exception_ptr thrown;
    bool going = true;

    static bool receive(void* context, const ingot_generation_event* event) noexcept {
      Relay& relay = *static_cast<Relay*>(context);
      try {
        return relay.going =
                   relay.callback({event->prompt,
                                   event->token < 0 ? std::nullopt : std::optional(event->token),
                                   {event->text.data, event->text.size},
                                   static_cast<Finish>(event->finish)});
      } catch (...) {
        relay.thrown = std::current_exception();
        return false;
      }
    }
  };

  template <class View, class Function, class Prompts>
  bool call(Function function, const Prompts& prompts, const GenerateOptions& options,
            const GenerationCallback& callback) {
    std::vector<ingot_text> stop;
    ingot_generate_options raw = ingot_generator_defaults(handle_.get());
    raw.max_tokens = options.max_tokens.value_or(raw.max_tokens);
    if (options.max_tokens) raw.max_length = 0;
    // A filter would do nothing to a greedy choice.
    const bool filters = options.top_k || options.top_p || options.min_p;
    if (filters && raw.temperature == 0) raw.temperature = 1;
    raw.temperature = options.temperature.value_or(raw.temperature);
    raw.top_k = options.top_k.value_or(raw.top_k);
    raw.top_p = options.top_p.value_or(raw.top_p);
    raw.seed = options.seed;
    if (!options.stop.empty() || options.ignore_eos) {
      raw.stop = detail::view_each(options.stop, stop);
      raw.stop_count = stop.size();
    }
    raw.ignore_eos = options.ignore_eos;
    raw.batch_size = options.batch_size;
    raw.first_prompt = options.first_prompt;
    raw.min_p = options.min_p.value_or(raw.min_p);
    raw.repetition_penalty = options.repetition_penalty.value_or(raw.repetition_penalty);
    raw.cache_tokens = options.cache_tokens;

    std::vector<View> views;
    Relay relay{callback, nullptr};
    const ingot_status status = function(handle_.get(), detail::view_each(prompts, views),
                                         std::size(prompts), &raw, Relay::receive, &relay);
    if (relay.thrown) std::rethrow_exception(relay.thrown);
    if (status == INGOT_CANCELLED && !relay.going) return false;
    detail::check(status);
    return true;
  }

  template <class View, class Function, class Texts>
  std::vector<TextScore> score_each(Function function, const Texts& texts,
                                    const ScoreOptions& options) {
    const ingot_score_options raw{options.add_start_token, options.stride, options.batch_size,
                                  options.cache_tokens, options.first_text};
    std::vector<View> views;
    const ingot_text_score* first = nullptr;
    detail::check(
        function(handle_.get(), detail::view_each(texts, views), std::size(texts), &raw, &first));
    std::vector<TextScore> scores;
    for (const ingot_text_score* each = first; each != first + views.size(); ++each) {
      const size_t scored = each->ids.size > 0 ? each->ids.size - 1 : 0;
      scores.push_back({{each->ids.data, each->ids.data + each->ids.size},
                        {each->log_probabilities, each->log_probabilities + scored},
                        each->log_probability,
                        each->perplexity});
    }
    return scores;
  }

  detail::Handle<ingot_generator> handle_;
};

}  // namespace v1
}  // namespace ingot
