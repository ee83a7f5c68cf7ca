// Reads the settings of transformers' GenerationConfig, with its defaults.
#include "text/generation_config.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/error.h"
#include "text/text_model.h"

namespace ingot {
namespace {

constexpr size_t kTopKWhenSampling = 50;
// Files spell out this default, which transformers does not take as a limit on the whole text.
constexpr size_t kUnsetMaxLength = 20;

struct Unfollowed {
  const char* key;
  double harmless;  // the number at which it does nothing
  bool only_when_sampling = false;
};
constexpr auto kUnfollowed = std::to_array<Unfollowed>({
    {"bad_words_ids", NAN},
    {"begin_suppress_tokens", NAN},
    {"constraints", NAN},
    {"dola_layers", NAN},
    {"encoder_no_repeat_ngram_size", 0},
    {"encoder_repetition_penalty", 1},
    {"epsilon_cutoff", 0, true},
    {"eta_cutoff", 0, true},
    {"exponential_decay_length_penalty", NAN},
    {"force_words_ids", NAN},
    {"forced_bos_token_id", NAN},
    {"forced_eos_token_id", NAN},
    {"guidance_scale", 1},
    {"max_time", NAN},
    {"min_length", 0},
    {"min_new_tokens", 0},
    {"no_repeat_ngram_size", 0},
    {"num_beams", 1},
    {"num_return_sequences", 1},
    {"penalty_alpha", 0},
    {"sequence_bias", NAN},
    {"suppress_tokens", NAN},
    {"token_healing", 0},
    {"top_h", NAN, true},
    {"typical_p", 1, true},
    {"watermarking_config", NAN},
});

std::optional<size_t> count(const Settings& file, const char* key) {
  const std::optional<double> number = file.number(key);
  if (!number) return std::nullopt;
  if (*number < 0 || *number != std::floor(*number)) {
    fail("{}: \"{}\": expected a whole number, found {}", file.file().string(), key, *number);
  }
  return static_cast<size_t>(std::min<double>(*number, INT32_MAX));
}

SamplingOptions sampling_of(const Settings& file, bool samples) {
  const auto number = [&](const char* key, double otherwise) {
    return static_cast<float>(file.number(key).value_or(otherwise));
  };
  // A null turns the filter off, where a missing key leaves its default.
  const bool implies_top_k = samples && std::ranges::count(file.keys(), "top_k") == 0;
  return {.temperature = samples ? number("temperature", 1) : 0,
          .top_k = count(file, "top_k").value_or(implies_top_k ? kTopKWhenSampling : 0),
          .top_p = number("top_p", 1),
          .min_p = number("min_p", 0),
          .repetition_penalty = number("repetition_penalty", 1)};
}

}  // namespace

GenerationConfig GenerationConfig::of(const TextModel& model) {
  Settings file = model.settings("generation_config.json");
  if (!file.exists()) file = model.settings("config.json");
  const bool samples = file.flag("do_sample").value_or(false);

  GenerationConfig config{.file = file.file(), .end_tokens = file.ids("eos_token_id")};
  if (const auto start = file.ids("bos_token_id"); !start.empty()) config.start_token = start[0];
  GenerateOptions& defaults = config.defaults;
  defaults.sampling = sampling_of(file, samples);
  defaults.stop = file.texts("stop_strings");
  if (const auto most = count(file, "max_new_tokens")) {
    defaults.max_tokens = *most;
  } else if (const auto whole = count(file, "max_length"); whole && *whole != kUnsetMaxLength) {
    defaults.max_tokens = SIZE_MAX;
    defaults.max_length = *whole;
  }

  std::string keys;
  for (const auto& [key, harmless, only_when_sampling] : kUnfollowed) {
    if ((samples || !only_when_sampling) && file.holds_other_than(key, harmless)) {
      keys += (keys.empty() ? "" : ", ") + std::string(key);
    }
  }
  if (!keys.empty()) {
    config.warning = std::format(
        "{}: Ingot does not follow {}, so its text may differ from "
        "transformers'",
        file.file().string(), keys);
  }
  return config;
}

// Not checked as the file is read, since an option may replace the value, and scoring uses none.
void GenerationConfig::check(const SamplingOptions& sampling) const {
  using Options = SamplingOptions;
  Options from_file;
  for (const auto value :
       {&Options::temperature, &Options::top_p, &Options::min_p, &Options::repetition_penalty}) {
    if (sampling.*value == defaults.sampling.*value) from_file.*value = sampling.*value;
  }
  in_context([&] { return file.string(); }, [&] { from_file.check(); });
  sampling.check();
}

}  // namespace ingot
