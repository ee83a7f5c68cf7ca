// Turns texts into vectors.
#pragma once

#include "ingot/cpp/model.h"
#include "ingot/cpp/profiler.h"

namespace ingot {
inline namespace v1 {

enum class Pooling {
  mean = INGOT_POOLING_MEAN,
  cls = INGOT_POOLING_CLS,
  max = INGOT_POOLING_MAX,
  last = INGOT_POOLING_LAST,
  mean_sqrt_length = INGOT_POOLING_MEAN_SQRT_LENGTH,
  weighted_mean = INGOT_POOLING_WEIGHTED_MEAN,
};

// What is not set comes from the model's files. The pooling is never guessed.
struct EmbedOptions {
  std::optional<Pooling> pooling;
  std::optional<bool> normalize;
  size_t max_length = 0;  // in tokens; longer texts are cut
  std::optional<std::string> prompt, prompt_name;
  size_t dimensions = 0;  // keep only the first ones
  size_t batch_size = 0;  // most texts to run together
};

class Embedder {
 public:
  explicit Embedder(const Model& model, const EmbedOptions& options = {})
      : handle_(create(model, options)) {}
  explicit Embedder(const std::filesystem::path& path, const EmbedOptions& options = {})
      : Embedder(Model(path), options) {}

  size_t dimensions() const { return ingot_embedder_dimensions(handle_.get()); }
  // 0 if the graph does not say.
  size_t vocabulary_size() const { return ingot_embedder_vocabulary_size(handle_.get()); }

  // A row of `dimensions()` for each text. `Texts` is any container of strings or their views.
  template <class Texts = std::vector<std::string_view>>
  std::vector<float> encode(const Texts& texts) {
    std::vector<float> vectors(std::size(texts) * dimensions());
    encode(texts, vectors.data());
    return vectors;
  }
  // These write the rows to `vectors`. The first returns how many texts were cut.
  template <class Texts = std::vector<std::string_view>>
  size_t encode(const Texts& texts, float* vectors) {
    size_t truncated = 0;
    detail::check(ingot_embedder_encode(handle_.get(), detail::view_each(texts, texts_),
                                        std::size(texts), vectors, &truncated));
    return truncated;
  }
  void encode_tokens(const std::vector<TokenIds>& texts, float* vectors) {
    detail::check(ingot_embedder_encode_tokens(handle_.get(), detail::view_each(texts, ids_),
                                               texts.size(), vectors));
  }

  Profiler profiler() { return Profiler(ingot_embedder_profiler(handle_.get())); }

 private:
  static detail::Handle<ingot_embedder> create(const Model& model, const EmbedOptions& options) {
    ingot_embed_options raw{};
    if (options.pooling) raw.pooling = static_cast<ingot_pooling>(*options.pooling);
    if (options.normalize) raw.normalize = *options.normalize ? INGOT_YES : INGOT_NO;
    raw.max_length = options.max_length;
    raw.prompt = detail::c_string(options.prompt);
    raw.prompt_name = detail::c_string(options.prompt_name);
    raw.dimensions = options.dimensions;
    raw.batch_size = options.batch_size;
    return detail::create(ingot_embedder_free, ingot_embedder_create, model.handle(), &raw);
  }

  detail::Handle<ingot_embedder> handle_;
  std::vector<ingot_text> texts_;
  std::vector<ingot_token_ids> ids_;
};

}  // namespace v1
}  // namespace ingot
