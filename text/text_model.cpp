// Loads what lies beside the model.
#include "text/text_model.h"

#include <algorithm>

#include "runtime/error.h"
#include "text/model_files.h"
#include "text/settings.h"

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

TextModel::TextModel(const std::shared_ptr<const Model>& model) {
  if (const auto file = find_companion(model->path(), "tokenizer.json")) {
    tokenizer_ = Tokenizer::from_file(*file);
  }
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

size_t TextModel::logits_output() const {
  if (const auto logits = find_output("logits")) return *logits;
  if (find_output("last_hidden_state") || find_output("token_embeddings")) {
    fail("{}: the model gives hidden states and no logits; use embed", model().path().string());
  }
  return 0;
}

void TextModel::require_vocabulary_logits(const TokenJob& job) const {
  const auto plan = tokens_->plan(job);
  Value logits = plan->graph.outputs[0];
  if (job.readout == Readout::best_ids && logits->op) logits = logits->inputs[0];
  const int64_t width = plan->graph.facts.example(logits->shape.back());
  // Some models embed a few tokens that they never predict.
  if (const auto tokens = tokens_->vocabulary_size(job); tokens && width < *tokens / 2) {
    fail("{}: the model gives {} logits for a position, not one for each of its {} tokens",
         model().path().string(), width, *tokens);
  }
}

std::optional<int64_t> TextModel::max_positions(const TokenJob& job) const {
  const Settings config = Settings::beside(model().path(), "config.json");
  return least_of({tokens_->max_positions(job), config.limit("max_position_embeddings"),
                   config.limit("n_positions")});
}

std::optional<int64_t> TextModel::max_text_length(const TokenJob& job) const {
  const Settings config = Settings::beside(model().path(), "tokenizer_config.json");
  return least_of({max_positions(job), config.limit("model_max_length")});
}

int64_t TextModel::tokens_in_a_batch() const {
  // A processor gains nothing once the activations leave its caches. A GPU needs many rows.
  return model().options().device == Device::cpu ? 1024 : 32768;
}

}  // namespace ingot
