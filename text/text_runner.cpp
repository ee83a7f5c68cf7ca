// Tokenising and computing take turns: each keeps every core busy, so overlap would gain nothing.
#include "text/text_runner.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/scheduler.h"

namespace ingot {
namespace {

constexpr size_t kTextsAtOnce = 4096;  // bounds the memory that tokens take

// Fewer rows pay for reading the weights too often, and more push a core's share of the
// activations out of its own cache.
int64_t batch_tokens_of(const TextModel& model, int threads) {
  constexpr int64_t kTokensForACore = 256, kMostTokens = 4096;
  if (model.model().options().device != Device::cpu) return model.tokens_in_a_batch();
  return std::min(kTokensForACore * threads, kMostTokens);
}

}  // namespace

TextRunner::TextRunner(std::shared_ptr<const TextModel> model, size_t batch_size)
    : model_(std::move(model)),
      session_(model_->tokens()),
      batch_size_(batch_size > 0 ? batch_size : SIZE_MAX),
      threads_(model_->model().host_threads()),
      batch_tokens_(batch_tokens_of(*model_, threads_)) {}

void TextRunner::run_tokens(const TextJob& job, std::span<const std::span<const int32_t>> texts,
                            const OnResult& on_result) {
  requests_.clear();
  for (const std::span<const int32_t> ids : texts) requests_.push_back({.ids = ids});
  run_requests(job, on_result);
}

size_t TextRunner::run_texts(const TextJob& job, size_t count,
                             const std::function<Encoding(size_t)>& tokenize,
                             const OnText& on_text) {
  size_t cut = 0;
  std::vector<Encoding> encodings;
  for (size_t first = 0; first < count; first += kTextsAtOnce) {
    encodings.resize(std::min(count - first, kTextsAtOnce));
    parallel_for(threads_, std::ssize(encodings), [&](int64_t i) {
      encodings[i] = in_context([&] { return std::format("text {}", first + i + 1); },
                                [&] { return tokenize(first + i); });
    });
    requests_.clear();
    for (const Encoding& encoding : encodings) {
      requests_.push_back({.ids = encoding.ids, .type_ids = encoding.type_ids});
      cut += encoding.truncated;
    }
    run_requests(job, [&](size_t i, std::span<const float> numbers) {
      on_text(first + i, encodings[i], numbers);
    });
  }
  return cut;
}

void TextRunner::run_requests(const TextJob& job, const OnResult& on_result) {
  for (const TokenRequest& request : requests_) {
    while (positions_.size() < request.ids.size()) positions_.push_back(std::ssize(positions_));
  }
  for (size_t first = 0; first < requests_.size();) {
    const size_t end = first + next_batch_size(std::span(requests_).subspan(first));
    batch_.clear();
    for (size_t i = first; i < end; ++i) {
      if (requests_[i].ids.empty()) continue;
      const auto all = std::span(positions_).first(requests_[i].ids.size());
      batch_.emplace_back(requests_[i]).rows = job.rows == TextJob::Rows::all     ? all
                                               : job.rows == TextJob::Rows::first ? all.first(1)
                                                                                  : all.last(1);
    }
    session_.run(job.tokens, batch_);
    for (size_t result = 0; first < end; ++first) {
      const bool ran = !requests_[first].ids.empty();
      on_result(first, ran ? session_.numbers(result++) : std::span<const float>());
    }
  }
}

size_t TextRunner::next_batch_size(std::span<const TokenRequest> requests) const {
  size_t count = 1;
  for (auto tokens = std::ssize(requests[0].ids); count < std::min(requests.size(), batch_size_);
       ++count) {
    tokens += std::ssize(requests[count].ids);
    if (tokens > batch_tokens_) break;
  }
  return count;
}

}  // namespace ingot
