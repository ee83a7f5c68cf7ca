// Takes many texts through a model: tokenises them on every thread, and runs them in batches.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/token_session.h"
#include "text/text_model.h"

namespace ingot {

struct TextJob {
  enum class Rows { first, last, all };

  TokenJob tokens;
  Rows rows = Rows::first;  // for Readout::rows
};

// One thread uses a runner at a time.
class TextRunner {
 public:
  // A text's number and the job's result for it, which is empty if the text has no tokens.
  using OnResult = std::function<void(size_t, std::span<const float>)>;
  using OnText = std::function<void(size_t, const Encoding&, std::span<const float>)>;

  // `batch_size` caps the texts that run together, unless it is 0.
  TextRunner(std::shared_ptr<const TextModel> model, size_t batch_size);

  const TextModel& model() const { return *model_; }
  Executor& executor() { return session_.executor(); }

  // Both give results in order, on the caller's thread. This one allocates nothing when warm.
  void run_tokens(const TextJob& job, std::span<const std::span<const int32_t>> texts,
                  const OnResult& on_result);
  // `tokenize` runs on several threads. Returns how many texts were cut.
  size_t run_texts(const TextJob& job, size_t count,
                   const std::function<Encoding(size_t)>& tokenize, const OnText& on_text);

 private:
  void run_requests(const TextJob& job, const OnResult& on_result);
  size_t next_batch_size(std::span<const TokenRequest> requests) const;

  std::shared_ptr<const TextModel> model_;
  TokenSession session_;
  size_t batch_size_;
  int threads_;
  int64_t batch_tokens_;
  std::vector<TokenRequest> requests_, batch_;
  std::vector<int64_t> positions_;  // 0, 1, 2...
};

}  // namespace ingot
