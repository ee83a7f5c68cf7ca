// Builds pairs and scores them as sentence-transformers' CrossEncoder does.
#include "text/reranker.h"

#include "runtime/error.h"
#include "text/model_kind.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

size_t score_output(const TextModel& model) {
  const ModelHead head = head_of(model);
  // The files of a cross-encoder need not say that it is one.
  const bool one_score = head.kind == ModelKind::text_classifier && head.width == 1;
  if (head.kind != ModelKind::cross_encoder && !one_score) refuse_job(model, head);
  return head.output;
}

ScalarFunction activation_of(const TextModel& model, bool logits) {
  const std::string name =
      logits ? "torch.nn.Identity" : cross_encoder_activation(model).value_or("torch.nn.Sigmoid");
  return in_context([&] { return model.model().path().string(); },
                    [&] { return activation_named(name); });
}

}  // namespace

Reranker::Reranker(std::shared_ptr<const TextModel> model, const RerankOptions& options)
    : runner_(std::move(model), options.batch_size),
      job_{{score_output(runner_.model())}},
      activation_(activation_of(runner_.model(), options.logits)) {
  const SentenceFiles& files = runner_.model().sentence_files();
  if (!files.modules().empty()) files.refuse(files.modules()[0], "a Transformer alone");
  prompt_ = files.prompt(options.prompt, options.prompt_name);
  encoding_ = files.encode_options(runner_.model(), job_.tokens, options.max_length);
}

size_t Reranker::score(std::string_view query, std::span<const std::string_view> texts,
                       std::span<float> scores) {
  if (scores.size() < texts.size()) fail("{} scores do not fit in {}", texts.size(), scores.size());
  if (const size_t valid = valid_utf8_prefix(query); valid < query.size()) {
    fail("invalid UTF-8 at byte {} of the query", valid);
  }
  const Tokenizer& tokenizer = runner_.model().tokenizer();
  const std::string first = prompt_ + std::string(query);
  return runner_.run_texts(
      job_, texts.size(),
      [&](size_t i) { return tokenizer.encode_pair(first, texts[i], encoding_); },
      [&](size_t i, const Encoding&, std::span<const float> logit) {
        scores[i] = activation_(logit.empty() ? 0 : logit[0]);
      });
}

}  // namespace ingot
