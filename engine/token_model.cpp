// Compiles plans for token jobs, with a synthetic batch for the backend to probe.
#include "engine/token_model.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "engine/token_batch.h"
#include "engine/token_inputs.h"
#include "runtime/error.h"

namespace ingot {
namespace {

constexpr int kProbeTexts = 8;
constexpr int64_t kProbeLength = 32;
// Further texts, of one token: their activations are unlike the rest.
constexpr int kProbeWords = 16;
static_assert(kProbeLength <= kPageTokens);

// Mostly ordinary tokens: vocabularies begin with special and single-byte ones, and end with rare
// ones. One text is of the first few, since other scripts are spelt in bytes.
std::vector<std::vector<int32_t>> probe_texts(int64_t vocabulary, int64_t length, bool with_words,
                                              std::span<const int32_t> empty_text) {
  constexpr int64_t kByteTokens = 300;
  const int64_t end = std::min<int64_t>(vocabulary, 8000);
  const int64_t first = end / 8;
  const bool has_room = std::ssize(empty_text) < length;
  const auto before = empty_text.first(has_room ? empty_text.size() / 2 : 0);
  const auto after = empty_text.subspan(has_room ? before.size() : empty_text.size());
  // The standard fixes its numbers, so every machine probes alike.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::vector<int32_t>> texts(kProbeTexts + (with_words ? kProbeWords : 0));
  for (int index = 0; std::vector<int32_t>& text : texts) {
    text.resize(index < kProbeTexts ? length : before.size() + 1 + after.size());
    const bool of_bytes = ++index == kProbeTexts && first > kByteTokens;
    for (int32_t& id : text) {
      id = static_cast<int32_t>(of_bytes ? random() % kByteTokens
                                         : first + random() % (end - first));
    }
    std::ranges::copy(before, text.begin());
    std::ranges::copy_backward(after, text.end());
  }
  return texts;
}

}  // namespace

TokenModel::TokenModel(std::shared_ptr<const Model> model, std::vector<int32_t> empty_text)
    : model_(std::move(model)), empty_text_(std::move(empty_text)) {
  if (!takes_tokens(model_->source())) {
    fail("{}: the model has no input named input_ids, so it does not take text; use run",
         model_->path().string());
  }
}

std::shared_ptr<const TokenPlan> TokenModel::plan(const TokenJob& job) const {
  return plans_.find([&](const TokenPlan& plan) { return plan.ordinary && plan.job == job; },
                     [&] { return make_plan(job, nullptr); });
}

std::shared_ptr<const TokenPlan> TokenModel::plan(const TokenJob& job,
                                                  const TokenPlan::Sizes& sizes) const {
  const auto accepts = [&](const TokenPlan& plan) {
    return plan.job == job && plan.graph.facts.hold(sizes);
  };
  auto found = plan(job);
  if (!accepts(*found)) {
    const int64_t positions = sizes[0] + sizes[1];
    if (const auto limit = found->max_positions; limit && positions > *limit) {
      fail("a text needs {} positions, but the model has {}", positions, *limit);
    }
    found = plans_.find(accepts, [&] { return make_plan(job, &sizes); });
  }
  return found;
}

std::optional<int64_t> TokenModel::max_positions(const TokenJob& job) const {
  return plan(job)->max_positions;
}

std::optional<int64_t> TokenModel::vocabulary_size(const TokenJob& job) const {
  const int64_t rows = plan(job)->table_rows[TokenPlan::kIds];
  return rows > 0 ? std::optional(rows) : std::nullopt;
}

std::shared_ptr<const TokenPlan> TokenModel::make_plan(const TokenJob& job,
                                                       const TokenPlan::Sizes* sizes,
                                                       InnerValues* inner) const {
  return in_context([&] { return model_->path().string(); },
                    [&] {
                      auto plan = plan_for_tokens(model_->source(), job, sizes,
                                                  model_->options().fusion, inner);
                      if (!plan->cache_refusal) compile(*plan);
                      return plan;
                    });
}

void TokenModel::compile(TokenPlan& plan) const {
  const int64_t vocabulary = plan.table_rows[TokenPlan::kIds];
  const int64_t length = std::min(kProbeLength, plan.max_positions.value_or(kProbeLength));
  const TokenPlan::Sizes sizes{length, 0, length};
  if (vocabulary == 0 || !plan.graph.facts.hold(sizes)) return model_->compile(plan, nullptr);

  const int64_t word = std::ssize(empty_text_) + 1;
  const bool with_words = word < length && plan.graph.facts.hold(TokenPlan::Sizes{word, 0, word});
  const auto texts = probe_texts(vocabulary, length, with_words, empty_text_);
  std::vector<int64_t> rows(length);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<int32_t> pages(texts.size());
  std::iota(pages.begin(), pages.end(), 0);
  std::vector<TokenRequest> requests;
  requests.reserve(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    requests.push_back({.ids = texts[i],
                        .rows = std::span(rows).first(texts[i].size()),
                        .pages = std::span(&pages[i], 1)});
  }
  std::vector<Tensor> results;
  std::vector<void*> outputs;
  for (const Value output : plan.graph.outputs) {
    int64_t count = 0;
    for (const TokenRequest& request : requests)
      count += output->count().evaluate(TokenPlan::sizes_of(request));
    results.push_back(Tensor::zeros(output->type, {count}));
    outputs.push_back(results.back().data);
  }
  TokenBatch batch;
  Batch probe = batch.assemble(plan, requests, nullptr);
  probe.outputs = outputs;
  model_->compile(plan, &probe);
}

}  // namespace ingot
