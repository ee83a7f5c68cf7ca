// Takes each text through the stages of its recipe.
#include "text/embedder.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {

Embedder::Embedder(std::shared_ptr<const TextModel> model, const EmbedOptions& options)
    : runner_(std::move(model), options.batch_size),
      recipe_(make_recipe(runner_.model(), options)) {}

int64_t Embedder::vocabulary_size() const {
  return runner_.model().tokens()->vocabulary_size(recipe_.job.tokens).value_or(0);
}

size_t Embedder::encode(std::span<const std::string_view> texts, std::span<float> vectors) {
  require_room(texts.size(), vectors);
  const Tokenizer& tokenizer = runner_.model().tokenizer();
  return runner_.run_texts(
      recipe_.job, texts.size(),
      [&](size_t i) {
        return tokenizer.encode(recipe_.prompt + std::string(texts[i]), recipe_.encoding);
      },
      [&](size_t i, const Encoding&, std::span<const float> result) {
        finish(result, recipe_.prompt_tokens, &vectors[i * dimensions()]);
      });
}

void Embedder::encode_tokens(std::span<const std::span<const int32_t>> texts,
                             std::span<float> vectors) {
  require_room(texts.size(), vectors);
  runner_.run_tokens(recipe_.job, texts, [this, &vectors](size_t i, std::span<const float> result) {
    finish(result, 0, &vectors[i * dimensions()]);
  });
}

void Embedder::require_room(size_t texts, std::span<const float> vectors) const {
  if (vectors.size() < texts * dimensions()) {
    fail("{} vectors of {} numbers do not fit in {}", texts, dimensions(), vectors.size());
  }
}

void Embedder::finish(std::span<const float> result, size_t prompt_tokens, float* row) {
  const size_t width = recipe_.width;
  // A text without tokens pools to zeros.
  vector_.assign(width * std::max<size_t>(recipe_.poolings.size(), 1), 0.0F);
  if (recipe_.poolings.empty()) std::ranges::copy(result, vector_.begin());
  for (size_t i = 0; i < recipe_.poolings.size() && !result.empty(); ++i) {
    pool(recipe_.poolings[i], result, prompt_tokens, std::span(vector_).subspan(i * width, width));
  }
  for (const VectorStep& step : recipe_.steps) step(vector_);
  std::copy_n(vector_.begin(), dimensions(), row);
  if (recipe_.normalize) normalize({row, dimensions()});
}

}  // namespace ingot
