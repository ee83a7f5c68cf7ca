// Loads what lies beside the model.
#include "text/text_model.h"

#include <algorithm>

#include "engine/token_inputs.h"
#include "runtime/error.h"
#include "text/model_kind.h"
#include "text/sentence_files.h"

namespace ingot {
namespace {

std::optional<int64_t> least_of(std::initializer_list<std::optional<int64_t>> limits) {
  std::optional<int64_t> least;
  for (const std::optional<int64_t>& limit : limits) {
    if (limit && (!least || *limit < *least)) least = limit;
  }
  return least;
}

}  // namespace

TextModel::TextModel(const std::shared_ptr<const Model>& model, const ModelPlace& place,
                     std::string_view tokenizer_json)
    : origin_(place.origin()) {
  const auto keep = [&](const std::filesystem::path& anchor, std::string_view name) {
    settings_[name] = Kept<Settings>::from([&] { return Settings::beside(anchor, name); });
  };
  for (const char* name : {"config.json", "generation_config.json", "tokenizer_config.json",
                           "special_tokens_map.json"}) {
    keep(place.file(), name);
  }
  keep(place.sentence_anchor(), kSentenceSettings);
  sentence_files_ = Kept<std::shared_ptr<const SentenceFiles>>::from([&] {
    return std::make_shared<const SentenceFiles>(model->path(), place.sentence_anchor(),
                                                 settings(kSentenceSettings));
  });
  if (!tokenizer_json.empty()) {
    tokenizer_ = in_context([] { return "the tokenizer from memory"; },
                            [&] { return Tokenizer::from_json(tokenizer_json); });
  } else if (const auto file = find_companion(place.file(), "tokenizer.json")) {
    tokenizer_ = Tokenizer::from_file(*file);
  }
  // After the reading, since the files may go in the middle of it.
  place.require_unchanged();
  tokens_ = std::make_shared<TokenModel>(
      model, tokenizer_ ? tokenizer_->encode("").ids : std::vector<int32_t>{});
}

const Tokenizer& TextModel::tokenizer() const {
  if (!tokenizer_) fail("{}: there is no tokenizer.json beside the model", model().path().string());
  return *tokenizer_;
}

std::optional<size_t> TextModel::find_output(std::string_view name) const {
  const std::vector<Port>& outputs = model().outputs();
  const auto found = std::ranges::find(outputs, name, &Port::name);
  if (found == outputs.end()) return std::nullopt;
  return found - outputs.begin();
}

std::optional<size_t> TextModel::states_output() const {
  const auto states = find_output("last_hidden_state");
  return states ? states : find_output("token_embeddings");
}

std::optional<std::string> TextModel::mask_token() const {
  std::vector<std::optional<std::string>> names;
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json"}) {
    names.push_back(settings(file).token("mask_token"));
  }
  names.insert(names.end(), {"[MASK]", "<mask>"});
  for (const auto& name : names) {
    if (name && tokenizer_ && tokenizer_->token_to_id(*name)) return name;
  }
  return std::nullopt;
}

size_t TextModel::logits_output() const {
  // The usual decoder is spared a second lowering.
  const auto logits = find_output("logits");
  if (logits && has_past(model().source())) return *logits;
  const ModelHead head = head_of(*this);
  if (head.kind != ModelKind::language_model && head.kind != ModelKind::masked_language_model) {
    refuse_job(*this, head);
  }
  return head.output;
}

void TextModel::require_vocabulary_logits(const TokenJob& job) const {
  const auto plan = tokens_->plan(job);
  Value logits = plan->graph.outputs[0];
  // Best ids are chosen, last of all, from a reduction of the logits.
  while (job.readout == Readout::best_ids && logits->type == DType::i64 && logits->op)
    logits = logits->inputs.back();
  const int64_t width = plan->graph.facts.example(logits->shape.back());
  // Some models embed a few tokens that they never predict.
  if (const auto tokens = tokens_->vocabulary_size(job); tokens && width < *tokens / 2) {
    refuse_job(*this, head_of(*this));
  }
}

std::optional<int64_t> TextModel::max_positions(const TokenJob& job) const {
  const Settings& config = settings("config.json");
  return least_of({tokens_->max_positions(job), config.limit("max_position_embeddings"),
                   config.limit("n_positions")});
}

std::optional<int64_t> TextModel::max_text_length(const TokenJob& job) const {
  const Settings& config = settings("tokenizer_config.json");
  const bool has_newer_key = config.section("model_max_length").exists();
  return least_of(
      {max_positions(job), config.limit(has_newer_key ? "model_max_length" : "max_len")});
}

EncodeOptions TextModel::encode_options(const TokenJob& job, size_t max_length) const {
  const Settings& config = settings("tokenizer_config.json");
  const size_t limit = max_text_length(job).value_or(0);
  return {.max_length = max_length > 0 ? max_length : limit,
          .cut_start = config.text("truncation_side") == "left"};
}

int64_t TextModel::tokens_in_a_batch() const {
  // A processor gains nothing once the activations leave its caches. A GPU needs many rows.
  return model().options().device == Device::cpu ? 1024 : 32768;
}

}  // namespace ingot
