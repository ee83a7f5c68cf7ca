// Runs each kind of model through its own job, so that the errors are those its users would see.
#include "commands/compare_subject.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "io/console.h"

namespace run_model {
namespace {

using ingot::Tensor;
using Texts = std::span<const std::string>;

Tensor matrix(size_t rows, size_t columns) {
  return Tensor::zeros(ingot::Type::float32,
                       {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
}

// Null if the job refuses the model.
template <class Job, class... Options>
std::shared_ptr<Job> try_job(const ingot::Model& model, const Options&... options) {
  try {
    return std::make_shared<Job>(model, options...);
  } catch (const ingot::Error& error) {
    if (error.status() != INGOT_BAD_INPUT) throw;
    return nullptr;
  }
}

Subject of_embedder(const std::shared_ptr<ingot::Embedder>& embedder) {
  return {Measure::cosine_distance, false, [embedder](Texts texts) {
            Tensor rows = matrix(texts.size(), embedder->dimensions());
            embedder->encode(texts, rows.data<float>());
            return rows;
          }};
}

Subject of_language_model(const ingot::Model& model) {
  const auto generator = std::make_shared<ingot::Generator>(model);
  return {Measure::kl, true, [generator, tokenizer = ingot::Tokenizer(model.file())](Texts texts) {
            const ingot::TokenIds ids = tokenizer.encode(texts[0]).ids;
            return ids.empty() ? Tensor() : generator->logits(ids);
          }};
}

Subject of_reranker(const std::shared_ptr<ingot::Reranker>& reranker, const std::string& query) {
  return {Measure::relative_l2, false, [reranker, query](Texts texts) {
            Tensor rows = matrix(texts.size(), 1);
            reranker->score(query, texts, rows.data<float>());
            return rows;
          }};
}

// Entities hide most tokens' scores, so these come from the output itself.
Subject of_token_classifier(const ingot::Model& model, bool has_logits) {
  const std::vector<std::string> output{has_logits ? "logits" : model.outputs().at(0).name};
  const auto tracer = std::make_shared<ingot::Tracer>(model, output);
  return {Measure::kl, true, [tracer, name = output[0]](Texts texts) {
            const std::vector<ingot::InnerTensor> found = tracer->run_text(texts[0]);
            const auto logits = std::ranges::find(found, name, &ingot::InnerTensor::name);
            return logits == found.end() ? Tensor() : logits->tensor.convert(ingot::Type::float32);
          }};
}

// A probability's logarithm is a logit. A label that excludes no other has a row of its own.
Subject of_text_classifier(const std::shared_ptr<ingot::Classifier>& classifier) {
  const bool gives_values = classifier->type() == ingot::ClassifierType::regression;
  const bool each_alone = classifier->type() == ingot::ClassifierType::multi_label;
  const auto run = [=](Texts texts) {
    const size_t labels = classifier->labels().size();
    Tensor rows = each_alone ? matrix(texts.size() * labels, 2) : matrix(texts.size(), labels);
    auto* next = rows.data<float>();
    for (const ingot::Classification& result : classifier->classify(texts)) {
      for (const float score : result.scores) {
        *next++ = gives_values ? score : std::log(std::max(score, FLT_MIN));
        if (each_alone) *next++ = std::log(std::max(1 - score, FLT_EPSILON));
      }
    }
    return rows;
  };
  return {gives_values ? Measure::relative_l2 : Measure::kl, false, run};
}

}  // namespace

Subject subject_of(const ingot::Model& model, const CompareArguments& arguments,
                   const std::string& query) {
  const ingot::RerankOptions logits{.logits = true};
  if (arguments.query) return of_reranker(std::make_shared<ingot::Reranker>(model, logits), query);
  const bool has_logits = std::ranges::count(model.outputs(), "logits", &ingot::Port::name) > 0;
  if (!arguments.options.pooling) {
    if (has_logits && model.takes_past()) return of_language_model(model);
    if (const auto classifier = try_job<ingot::Classifier>(model)) {
      return classifier->type() == ingot::ClassifierType::tokens
                 ? of_token_classifier(model, has_logits)
                 : of_text_classifier(classifier);
    }
    if (const auto reranker = try_job<ingot::Reranker>(model, logits)) {
      return of_reranker(reranker, query);
    }
  }
  if (has_logits && !arguments.options.pooling) return of_language_model(model);
  return of_embedder(std::make_shared<ingot::Embedder>(model, arguments.options));
}

}  // namespace run_model
