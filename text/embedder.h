// Turns texts into vectors.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/token_session.h"
#include "text/text_model.h"

namespace ingot {

enum class Pooling { mean, cls, max, last };

// What is not set comes from sentence-transformers' files. The pooling is never guessed.
struct EmbedOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;
  size_t max_length = 0;  // in tokens; longer texts are cut
  std::optional<std::string> prompt, prompt_name;
  size_t dimensions = 0;  // keep only the first ones
  size_t batch_size = 0;  // most texts to run together
};

// One thread uses an embedder at a time.
class Embedder {
 public:
  Embedder(std::shared_ptr<const TextModel> model, const EmbedOptions& options);

  size_t dimensions() const { return dimensions_; }
  // These write a row of `dimensions()` for each text. The first returns how many texts were cut.
  size_t encode(std::span<const std::string_view> texts, std::span<float> vectors);
  void encode_tokens(std::span<const std::span<const int32_t>> texts, std::span<float> vectors);

  int64_t vocabulary_size() const;  // 0 if the graph does not say
  Executor& executor() { return session_.executor(); }

 private:
  void run_batch(std::span<const std::span<const int32_t>> texts, std::span<float> vectors);

  std::shared_ptr<const TextModel> model_;
  TokenSession session_;
  TokenJob job_;
  bool takes_last_, normalize_;
  size_t max_length_, dimensions_, batch_size_;
  std::string prompt_;
  std::vector<TokenRequest> requests_;
  std::vector<int64_t> rows_;
};

}  // namespace ingot
