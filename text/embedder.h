// Turns texts into vectors.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "text/embedding_recipe.h"
#include "text/text_runner.h"

namespace ingot {

// One thread uses an embedder at a time.
class Embedder {
 public:
  Embedder(std::shared_ptr<const TextModel> model, const EmbedOptions& options);

  size_t dimensions() const { return recipe_.dimensions; }
  // These write a row of `dimensions()` for each text. The first returns how many texts were cut.
  // The second takes ids as they are: it adds no prompt, and leaves none out of the pooling.
  size_t encode(std::span<const std::string_view> texts, std::span<float> vectors);
  void encode_tokens(std::span<const std::span<const int32_t>> texts, std::span<float> vectors);

  int64_t vocabulary_size() const;  // 0 if the graph does not say
  Executor& executor() { return runner_.executor(); }

 private:
  void require_room(size_t texts, std::span<const float> vectors) const;
  void finish(std::span<const float> result, size_t prompt_tokens, float* row);

  TextRunner runner_;
  EmbeddingRecipe recipe_;
  std::vector<float> vector_;
};

}  // namespace ingot
