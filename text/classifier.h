// Labels texts, or finds the entities in them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "text/entities.h"
#include "text/text_runner.h"

namespace ingot {

enum class ClassifierType { single_label, multi_label, regression, tokens };

struct ClassifyOptions {
  size_t max_length = 0;  // in tokens; 0 leaves it to the model's files
  size_t batch_size = 0;  // most texts to run together
};

struct Classification {
  std::vector<float> scores;  // one for each label; none from a token classifier
  size_t best = 0;
  std::vector<Entity> entities;  // their labels point into the classifier
  bool truncated = false;
};

// One thread uses a classifier at a time.
class Classifier {
 public:
  Classifier(std::shared_ptr<const TextModel> model, const ClassifyOptions& options);

  ClassifierType type() const { return type_; }
  const std::vector<std::string>& labels() const { return labels_; }

  std::vector<Classification> classify(std::span<const std::string_view> texts);

 private:
  void score_text(std::span<const float> logits, Classification& result) const;
  std::vector<LabelledToken> label_tokens(const Encoding& encoding,
                                          std::span<const float> logits) const;

  TextRunner runner_;
  TextJob job_;
  ClassifierType type_;
  std::vector<std::string> labels_;
  EncodeOptions encoding_;
};

}  // namespace ingot
