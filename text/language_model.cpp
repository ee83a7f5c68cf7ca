// Finds the model's limits, and checks texts against them.
#include "text/language_model.h"

#include <algorithm>

#include "engine/split_session.h"
#include "ops/attention.h"
#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/os/spare_memory.h"
#include "text/model_kind.h"

namespace ingot {
namespace {

bool sees_later_tokens(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](Value node) {
    const auto* attention = node->as<Attention>();
    return attention != nullptr && attention->mask_class() == "none";
  });
}

// Over all layers. Below `exact` a number takes at most 16 bits, and a key or value has a scale.
int64_t page_bytes(const Graph& graph, Precision precision) {
  int64_t bytes = 0;
  for (const Value node : graph.nodes()) {
    const auto* attention = node->as<Attention>();
    if (attention == nullptr || !attention->cache_layer) continue;
    const int64_t numbers = attention->head_size + attention->value_size;
    bytes += attention->kv_heads * (precision == Precision::exact ? 4 * numbers : 2 * numbers + 8);
  }
  return std::max<int64_t>(bytes, 1) * kPageTokens;
}

}  // namespace

LanguageModel::LanguageModel(std::shared_ptr<const TextModel> model, std::shared_ptr<Group> group)
    : model_(std::move(model)),
      session_(model_->tokens(), std::move(group)),
      config_(GenerationConfig::of(*model_)),
      logits_(model_->logits_output()) {
  const TokenJob greedy = job_for(Readout::best_ids);
  model_->require_vocabulary_logits(greedy);
  positions_ = model_->max_positions(greedy).value_or(INT32_MAX);
  vocabulary_size_ = model_->tokens()->vocabulary_size(greedy).value_or(0);
  if (const SplitSession* split = session_.split()) {
    split->require_splittable(*model_->tokens()->plan({logits_, Readout::best_ids, true}));
  }
}

Group* LanguageModel::group() const {
  return session_.split() ? &session_.split()->group() : nullptr;
}

void LanguageModel::release(std::vector<int32_t>& pages) {
  if (session_.split() && !pages.empty()) session_.split()->cache().release(pages[0]);
  pages_.release(pages);
}

void LanguageModel::release_all() {
  if (session_.split()) session_.split()->cache().release_all();
  pages_.release_all();
}

TokenJob LanguageModel::job_for(Readout readout) const {
  TokenJob job{logits_, readout, true};
  job.cached = !model_->tokens()->plan(job)->cache_refusal;
  return job;
}

void LanguageModel::require_causal(const TokenJob& job) const {
  if (job.cached) return;
  if (sees_later_tokens(model_->tokens()->plan(job)->graph)) {
    fail(
        "{}: the model's attention is not causal, so it does not predict the next token; use "
        "fill-mask",
        model_->model().path().string());
  }
  if (model_->model().options().fusion) return;
  // There is no Attention to look at.
  const ModelHead head = head_of(*model_);
  if (head.kind != ModelKind::language_model) refuse_job(*model_, head);
}

std::vector<std::vector<int32_t>> LanguageModel::encode(std::span<const std::string_view> texts,
                                                        std::string_view noun, size_t first) const {
  std::vector<std::vector<int32_t>> ids;
  ids.reserve(texts.size());
  for (const std::string_view text : texts) {
    throw_if_cancelled();
    ids.push_back(in_context([&] { return std::format("{} {}", noun, first + ids.size() + 1); },
                             [&] { return model_->tokenizer().encode(text).ids; }));
  }
  return ids;
}

void LanguageModel::check_fits(std::span<const int32_t> ids, int64_t pages, std::string_view noun,
                               size_t number) const {
  if (std::ssize(ids) > positions_) {
    fail("{} {} needs {} positions, but the model has {}", noun, number, ids.size(), positions_);
  }
  if (pages_for(std::ssize(ids)) > pages) {
    fail("{} {} needs {} positions, but the cache has room for {}; raise --cache-tokens", noun,
         number, ids.size(), pages * kPageTokens);
  }
  for (const int32_t id : ids) {
    if (id < 0 || (vocabulary_size_ > 0 && id >= vocabulary_size_)) {
      fail("{} {} has the token id {}, outside the model's {}", noun, number, id, vocabulary_size_);
    }
  }
}

int64_t LanguageModel::page_limit(const TokenJob& job, size_t cache_tokens, int64_t wanted) const {
  const int64_t own = own_page_limit(job, cache_tokens, wanted);
  return group() ? group()->least(Terms().add(cache_tokens, wanted), own) : own;
}

int64_t LanguageModel::own_page_limit(const TokenJob& job, size_t cache_tokens,
                                      int64_t wanted) const {
  if (!job.cached) return wanted;
  if (cache_tokens > 0) {
    return pages_for(static_cast<int64_t>(std::min<size_t>(cache_tokens, INT32_MAX)));
  }
  const int64_t held = pages_.most_in_use();
  const std::optional<int64_t> spare = wanted > held ? spare_memory() : std::nullopt;
  if (!spare) return wanted;
  const Precision precision = model_->model().options().backend.precision;
  int64_t further = *spare / page_bytes(model_->tokens()->plan(job)->graph, precision);
  if (group()) further = further * group()->size() / group()->ranks_on_host();
  return std::max({(held + further) / 2, held, int64_t{1}});
}

}  // namespace ingot
