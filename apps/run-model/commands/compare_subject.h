// A model at one level, as `compare` runs and measures it.
#pragma once

#include <functional>
#include <span>

#include "commands/compare.h"

namespace run_model {

enum class Measure { cosine_distance, kl, relative_l2 };

struct Subject {
  // Gives rows of vectors, logits or scores; or no tensor, for a text without tokens.
  using Run = std::function<ingot::Tensor(std::span<const std::string> texts)>;

  Measure measure;
  bool takes_one_text;  // where each token has a row
  Run run;
};

// Chooses the job that suits the model. A reranker scores the texts against `query`.
Subject subject_of(const ingot::Model& model, const CompareArguments& arguments,
                   const std::string& query);

}  // namespace run_model
