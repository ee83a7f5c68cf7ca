// The C interface to rerankers.
#include "text/reranker.h"

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_reranker {
  Reranker reranker;
  std::vector<std::string_view> texts;
};

ingot_status ingot_reranker_create(const ingot_model* model, const ingot_rerank_options* options,
                                   ingot_reranker** reranker) {
  return guarded([&] {
    required(reranker, "reranker");
    const ingot_rerank_options given = or_zeros(options);
    RerankOptions chosen{
        .max_length = given.max_length, .logits = given.logits, .batch_size = given.batch_size};
    if (given.prompt != nullptr) chosen.prompt = given.prompt;
    if (given.prompt_name != nullptr) chosen.prompt_name = given.prompt_name;
    *reranker = new ingot_reranker{Reranker(required(model, "model")->text_model(), chosen)};
    model->text->warn_if_origin_failed();
  });
}

void ingot_reranker_free(ingot_reranker* reranker) { delete reranker; }

ingot_status ingot_reranker_score(ingot_reranker* reranker, ingot_text query,
                                  const ingot_text* texts, size_t count, float* scores,
                                  size_t* truncated) {
  return guarded([&] {
    ingot_reranker& self = *required(reranker, "reranker");
    const size_t cut =
        self.reranker.score(view_of(query), view_each(texts, count, "texts", self.texts),
                            array(scores, count, "scores"));
    if (truncated != nullptr) *truncated = cut;
  });
}
