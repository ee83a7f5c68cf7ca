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
static_assert(kProbeLength <= kPageTokens);

// Ordinary tokens: vocabularies begin with special and single-byte ones, and end with rare ones.
std::vector<int32_t> probe_ids(int64_t vocabulary, int64_t length,
                               std::span<const int32_t> empty_text) {
  const int64_t end = std::min<int64_t>(vocabulary, 8000);
  const int64_t first = end / 8;
  // The standard fixes its numbers, so every machine probes alike.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  std::vector<int32_t> ids(kProbeTexts * length);
  for (int32_t& id : ids) id = static_cast<int32_t>(first + random() % (end - first));
  if (std::ssize(empty_text) >= length) return ids;
  const auto before = empty_text.first(empty_text.size() / 2);
  const auto after = empty_text.subspan(before.size());
  for (auto text = ids.begin(); text != ids.end(); text += length) {
    std::ranges::copy(before, text);
    std::ranges::copy_backward(after, text + length);
  }
  return ids;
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

  const std::vector<int32_t> ids = probe_ids(vocabulary, length, empty_text_);
  std::vector<int64_t> rows(length);
  std::iota(rows.begin(), rows.end(), 0);
  std::array<int32_t, kProbeTexts> pages{};
  std::vector<TokenRequest> requests;
  requests.reserve(kProbeTexts);
  for (int32_t i = 0; i < kProbeTexts; ++i) {
    requests.push_back({.ids = std::span(ids).subspan(i * length, length),
                        .rows = rows,
                        .pages = std::span(&(pages[i] = i), 1)});
  }
  std::vector<Tensor> results;
  std::vector<void*> outputs;
  for (const Value output : plan.graph.outputs) {
    results.push_back(Tensor::zeros(output->type, {kProbeTexts, output->count().evaluate(sizes)}));
    outputs.push_back(results.back().data);
  }
  TokenBatch batch;
  Batch probe = batch.assemble(plan, requests, nullptr);
  probe.outputs = outputs;
  model_->compile(plan, &probe);
}

}  // namespace ingot
