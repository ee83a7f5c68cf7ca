// The C interface to embedders.
#include "text/embedder.h"

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_embedder {
  ingot_embedder(const ingot_model& model, const EmbedOptions& options)
      : embedder(model.text_model(), options), vocabulary_size(embedder.vocabulary_size()) {
    model.text->warn_if_origin_failed();
  }

  std::span<float> rows(float* vectors, size_t count) const {
    return array(vectors, count * embedder.dimensions(), "vectors");
  }

  Embedder embedder;
  size_t vocabulary_size;
  ingot_profiler profiler{embedder.executor()};
  std::vector<std::string_view> texts;
  std::vector<std::span<const int32_t>> ids;
};

namespace {

EmbedOptions embed_options(const ingot_embed_options& given) {
  EmbedOptions options{.max_length = given.max_length,
                       .dimensions = given.dimensions,
                       .batch_size = given.batch_size};
  options.pooling = choose<std::optional<Pooling>>(
      {std::nullopt, Pooling::mean, Pooling::cls, Pooling::max, Pooling::last,
       Pooling::mean_sqrt_length, Pooling::weighted_mean},
      given.pooling, "pooling");
  options.normalize =
      choose<std::optional<bool>>({std::nullopt, true, false}, given.normalize, "choice");
  if (given.prompt != nullptr) options.prompt = given.prompt;
  if (given.prompt_name != nullptr) options.prompt_name = given.prompt_name;
  return options;
}

}  // namespace

ingot_status ingot_embedder_create(const ingot_model* model, const ingot_embed_options* options,
                                   ingot_embedder** embedder) {
  return guarded([&] {
    required(embedder, "embedder");
    *embedder = new ingot_embedder(*required(model, "model"), embed_options(or_zeros(options)));
  });
}

void ingot_embedder_free(ingot_embedder* embedder) { delete embedder; }

size_t ingot_embedder_dimensions(const ingot_embedder* embedder) {
  return embedder->embedder.dimensions();
}

size_t ingot_embedder_vocabulary_size(const ingot_embedder* embedder) {
  return embedder->vocabulary_size;
}

ingot_status ingot_embedder_encode(ingot_embedder* embedder, const ingot_text* texts, size_t count,
                                   float* vectors, size_t* truncated) {
  return guarded([&] {
    ingot_embedder& self = *required(embedder, "embedder");
    const size_t cut = self.embedder.encode(view_each(texts, count, "texts", self.texts),
                                            self.rows(vectors, count));
    if (truncated != nullptr) *truncated = cut;
  });
}

ingot_status ingot_embedder_encode_tokens(ingot_embedder* embedder, const ingot_token_ids* texts,
                                          size_t count, float* vectors) {
  return guarded([&] {
    ingot_embedder& self = *required(embedder, "embedder");
    self.embedder.encode_tokens(view_each(texts, count, "texts", self.ids),
                                self.rows(vectors, count));
  });
}

ingot_profiler* ingot_embedder_profiler(ingot_embedder* embedder) { return &embedder->profiler; }
