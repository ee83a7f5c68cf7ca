// Labels texts, or finds the entities in them.
#pragma once

#include "ingot/cpp/model.h"

namespace ingot {
inline namespace v1 {

enum class ClassifierType {
  single_label = INGOT_CLASSIFIER_SINGLE_LABEL,  // scores are a softmax
  multi_label = INGOT_CLASSIFIER_MULTI_LABEL,    // each score is a sigmoid
  regression = INGOT_CLASSIFIER_REGRESSION,      // scores are the model's outputs
  tokens = INGOT_CLASSIFIER_TOKENS,              // texts have entities, and no scores
};

// What is not set comes from the model's files.
struct ClassifyOptions {
  size_t max_length = 0;  // in tokens; longer texts are cut
  size_t batch_size = 0;  // most texts to run together
};

struct Entity {
  std::string label;  // without its B- or I-
  size_t start, end;  // in characters (code points) of the text
  std::string text;   // those characters
  float score;        // the mean probability of its tokens' labels
};

// A token classifier sets only `entities` and `truncated`.
struct Classification {
  std::string label;  // the one with the highest score
  float score = 0;
  std::vector<float> scores;  // in the order of Classifier::labels
  std::vector<Entity> entities;
  bool truncated = false;
};

class Classifier {
 public:
  explicit Classifier(const Model& model, const ClassifyOptions& options = {})
      : handle_(create(model, options)) {
    size_t count = 0;
    const ingot_text* names = ingot_classifier_labels(handle_.get(), &count);
    for (size_t i = 0; i < count; ++i) labels_.emplace_back(names[i].data, names[i].size);
  }
  explicit Classifier(const std::filesystem::path& path, const ClassifyOptions& options = {})
      : Classifier(Model(path), options) {}

  ClassifierType type() const {
    return static_cast<ClassifierType>(ingot_classifier_get_type(handle_.get()));
  }
  const std::vector<std::string>& labels() const { return labels_; }

  // A result for each text. `Texts` is any container of strings or their views.
  template <class Texts = std::vector<std::string_view>>
  std::vector<Classification> classify(const Texts& texts) {
    const ingot_classification* raw = nullptr;
    detail::check(ingot_classifier_classify(handle_.get(), detail::view_each(texts, texts_),
                                            std::size(texts), &raw));
    std::vector<Classification> results;
    results.reserve(texts_.size());
    for (size_t i = 0; i < texts_.size(); ++i) results.push_back(copy(raw[i], texts_[i].data));
    return results;
  }

 private:
  static detail::Handle<ingot_classifier> create(const Model& model,
                                                 const ClassifyOptions& options) {
    const ingot_classify_options raw{options.max_length, options.batch_size};
    return detail::create(ingot_classifier_free, ingot_classifier_create, model.handle(), &raw);
  }

  Classification copy(const ingot_classification& raw, const char* text) const {
    Classification result;
    result.truncated = raw.truncated;
    if (raw.scores != nullptr) {
      result.label = labels_[raw.best];
      result.score = raw.scores[raw.best];
      result.scores.assign(raw.scores, raw.scores + labels_.size());
    }
    for (size_t i = 0; i < raw.entity_count; ++i) {
      const ingot_entity& entity = raw.entities[i];
      result.entities.push_back(
          {std::string(entity.label.data, entity.label.size), entity.start, entity.end,
           std::string(text + entity.bytes.begin, text + entity.bytes.end), entity.score});
    }
    return result;
  }

  detail::Handle<ingot_classifier> handle_;
  std::vector<std::string> labels_;
  std::vector<ingot_text> texts_;
};

}  // namespace v1
}  // namespace ingot
