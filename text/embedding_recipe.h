// How a text becomes one vector, by the caller's options and else by sentence-transformers' files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/pooling.h"
#include "text/text_runner.h"
#include "text/vector_steps.h"

namespace ingot {

// What is not set comes from sentence-transformers' files. The pooling is never guessed.
struct EmbedOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;
  size_t max_length = 0;  // in tokens; longer texts are cut
  std::optional<std::string> prompt, prompt_name;
  size_t dimensions = 0;  // keep only the first ones
  size_t batch_size = 0;  // most texts to run together
};

// The stages, in order.
struct EmbeddingRecipe {
  std::string prompt;
  EncodeOptions encoding;
  TextJob job;
  size_t width = 0;               // of a row of the job's result
  std::vector<Pooling> poolings;  // joined end to end; none if the job gives the pooled vector
  size_t prompt_tokens = 0;       // that the poolings leave out
  std::vector<VectorStep> steps;
  size_t dimensions = 0;  // that are kept
  bool normalize = false;
};

// Fails if the pooling is unknown, or a module is not supported.
EmbeddingRecipe make_recipe(const TextModel& model, const EmbedOptions& options);

}  // namespace ingot
