// Turns logits into scores as transformers' pipelines do.
#include "text/classifier.h"

#include <algorithm>
#include <cmath>

#include "ops/element_functions.h"
#include "runtime/error.h"
#include "text/model_kind.h"
#include "text/settings.h"

namespace ingot {
namespace {

ClassifierType type_of(const ModelHead& head, const Settings& config) {
  if (head.kind == ModelKind::token_classifier) return ClassifierType::tokens;
  const std::string problem = config.text("problem_type").value_or("single_label_classification");
  if (problem == "regression") return ClassifierType::regression;
  if (problem == "multi_label_classification") return ClassifierType::multi_label;
  if (problem != "single_label_classification") {
    fail("{}: the problem_type \"{}\" is unknown", config.file().string(), problem);
  }
  return head.width == 1 ? ClassifierType::multi_label : ClassifierType::single_label;
}

std::vector<std::string> labels_of(const ModelHead& head, const Settings& config) {
  const Settings names = config.section("id2label");
  if (const size_t count = names.keys().size(); count > 0 && count != head.width) {
    fail("{}: id2label has {} labels, but the model scores {}", config.file().string(), count,
         head.width);
  }
  std::vector<std::string> labels;
  for (size_t id = 0; id < head.width; ++id) {
    const auto name = names.text(std::to_string(id));
    if (!name && !names.keys().empty()) {
      fail("{}: id2label has no label for {}", config.file().string(), id);
    }
    labels.push_back(name.value_or(std::format("LABEL_{}", id)));
  }
  return labels;
}

void apply_softmax(std::span<float> scores) {
  const float largest = std::ranges::max(scores);
  double total = 0;
  for (float& score : scores) total += score = std::exp(score - largest);
  for (float& score : scores) score = static_cast<float>(score / total);
}

size_t best_of(std::span<const float> scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace

Classifier::Classifier(std::shared_ptr<const TextModel> model, const ClassifyOptions& options)
    : runner_(std::move(model), options.batch_size) {
  const TextModel& text_model = runner_.model();
  const ModelHead head = head_of(text_model);
  if (head.kind != ModelKind::text_classifier && head.kind != ModelKind::token_classifier) {
    refuse_job(text_model, head);
  }
  // Without it, one label could not be told from several, nor an entity from the rest.
  const Settings& config = text_model.settings("config.json");
  if (!config.exists()) {
    fail("{}: there is no config.json beside the model to name its labels",
         text_model.model().path().string());
  }
  type_ = type_of(head, config);
  labels_ = labels_of(head, config);
  job_.tokens.output = head.output;
  if (type_ == ClassifierType::tokens) job_ = {{head.output, Readout::rows}, TextJob::Rows::all};
  encoding_ = text_model.encode_options(job_.tokens, options.max_length);
  encoding_.offsets = type_ == ClassifierType::tokens;
}

std::vector<Classification> Classifier::classify(std::span<const std::string_view> texts) {
  const Tokenizer& tokenizer = runner_.model().tokenizer();
  std::vector<Classification> results(texts.size());
  runner_.run_texts(
      job_, texts.size(), [&](size_t i) { return tokenizer.encode(texts[i], encoding_); },
      [&](size_t i, const Encoding& encoding, std::span<const float> logits) {
        results[i].truncated = encoding.truncated;
        if (type_ == ClassifierType::tokens) {
          results[i].entities = group_entities(label_tokens(encoding, logits), texts[i]);
        } else {
          score_text(logits, results[i]);
        }
      });
  return results;
}

void Classifier::score_text(std::span<const float> logits, Classification& result) const {
  result.scores.assign(logits.begin(), logits.end());
  result.scores.resize(labels_.size());  // a text without tokens has logits of zero
  result.best = best_of(result.scores);
  if (type_ == ClassifierType::single_label) apply_softmax(result.scores);
  if (type_ == ClassifierType::multi_label) {
    for (float& score : result.scores) score = apply_to_reals(Function::sigmoid, score, score);
  }
}

std::vector<LabelledToken> Classifier::label_tokens(const Encoding& encoding,
                                                    std::span<const float> logits) const {
  std::vector<LabelledToken> tokens;
  std::vector<float> scores(labels_.size());
  for (size_t i = encoding.text_tokens.begin; i < encoding.text_tokens.end; ++i) {
    std::ranges::copy(logits.subspan(i * scores.size(), scores.size()), scores.begin());
    const size_t best = best_of(scores);
    apply_softmax(scores);
    if (std::isnan(scores[best])) fail("the model's logits are not numbers");
    tokens.push_back({labels_[best], scores[best], encoding.offsets[i]});
  }
  return tokens;
}

}  // namespace ingot
