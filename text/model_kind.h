// What a model's output is for, so that a job can refuse a model and name the right job.
#pragma once

#include <string>
#include <vector>

#include "text/text_model.h"

namespace ingot {

enum class ModelKind {
  encoder,           // hidden states
  cross_encoder,     // one logit, and a configuration that says it is for pairs
  text_classifier,   // a row of logits for the text
  token_classifier,  // a row of logits for each token
  masked_language_model,
  language_model,
  other,
};

struct ModelHead {
  ModelKind kind = ModelKind::other;
  size_t output = 0;
  size_t width = 0;  // of a row of logits
  // A language model's rows of unknown name may be the states of an encoder with few tokens.
  bool may_be_states = false;
};

// Goes by the outputs' names and shapes. It packs no weights.
ModelHead head_of(const TextModel& model);

// Fails, saying what the model gives and which command takes it.
[[noreturn]] void refuse_job(const TextModel& model, const ModelHead& head);

}  // namespace ingot
