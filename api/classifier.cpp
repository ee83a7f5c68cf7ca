// The C interface to classifiers.
#include "text/classifier.h"

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_classifier {
  ingot_classifier(const ingot_model& model, const ingot_classify_options& options)
      : classifier(model.text_model(), {options.max_length, options.batch_size}) {
    for (const std::string& label : classifier.labels()) labels.push_back(lend_text(label));
  }

  // Makes `lent` and `entities` point into `results`.
  void lend_results() {
    entities.clear();
    for (const Classification& result : results) {
      for (const auto& [label, bytes, characters, score] : result.entities) {
        entities.push_back(
            {lend_text(label), characters.begin, characters.end, {bytes.begin, bytes.end}, score});
      }
    }
    lent.clear();
    const ingot_entity* next = entities.data();
    for (const Classification& result : results) {
      lent.push_back({result.scores.empty() ? nullptr : result.scores.data(), result.best, next,
                      result.entities.size(), result.truncated});
      next += result.entities.size();
    }
  }

  Classifier classifier;
  std::vector<ingot_text> labels;
  std::vector<std::string_view> texts;
  std::vector<Classification> results;
  std::vector<ingot_entity> entities;
  std::vector<ingot_classification> lent;
};

ingot_status ingot_classifier_create(const ingot_model* model,
                                     const ingot_classify_options* options,
                                     ingot_classifier** classifier) {
  return guarded([&] {
    required(classifier, "classifier");
    *classifier = new ingot_classifier(*required(model, "model"), or_zeros(options));
  });
}

void ingot_classifier_free(ingot_classifier* classifier) { delete classifier; }

ingot_classifier_type ingot_classifier_get_type(const ingot_classifier* classifier) {
  switch (classifier->classifier.type()) {
    case ClassifierType::single_label:
      return INGOT_CLASSIFIER_SINGLE_LABEL;
    case ClassifierType::multi_label:
      return INGOT_CLASSIFIER_MULTI_LABEL;
    case ClassifierType::regression:
      return INGOT_CLASSIFIER_REGRESSION;
    default:
      return INGOT_CLASSIFIER_TOKENS;
  }
}

const ingot_text* ingot_classifier_labels(const ingot_classifier* classifier, size_t* count) {
  if (count != nullptr) *count = classifier->labels.size();
  return classifier->labels.data();
}

ingot_status ingot_classifier_classify(ingot_classifier* classifier, const ingot_text* texts,
                                       size_t count, const ingot_classification** results) {
  return guarded([&] {
    required(results, "results");
    ingot_classifier& self = *required(classifier, "classifier");
    self.results = self.classifier.classify(view_each(texts, count, "texts", self.texts));
    self.lend_results();
    *results = self.lent.data();
  });
}
