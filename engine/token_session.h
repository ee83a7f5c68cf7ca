// Runs batches of token sequences, without padding.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/executor.h"
#include "engine/token_batch.h"
#include "engine/token_model.h"

namespace ingot {

class Group;
class SplitSession;

// One thread uses a session at a time.
class TokenSession {
 public:
  // With a group, it runs as SplitSession says, and must not be moved.
  explicit TokenSession(std::shared_ptr<const TokenModel> model, std::shared_ptr<Group> group = {});

  // Allocates nothing at sizes that it has seen or exceeded. Returns false, with no results, if
  // the job is cached and some request's sizes allow no cache.
  bool run(const TokenJob& job, std::span<const TokenRequest> requests);

  // One request's result, until the next run: ids for Readout::best_ids, and otherwise numbers.
  std::span<const float> numbers(size_t request) const { return result<float>(request); }
  std::span<const int64_t> ids(size_t request) const { return result<int64_t>(request); }

  Executor& executor() { return executor_; }
  SplitSession* split() const { return split_.get(); }  // null without a group

 private:
  template <class T>
  std::span<const T> result(size_t request) const {
    return {reinterpret_cast<const T*>(results_.data() + result_starts_[request]),
            (result_starts_[request + 1] - result_starts_[request]) / sizeof(T)};
  }

  std::shared_ptr<const TokenModel> model_;
  Executor executor_;
  std::shared_ptr<SplitSession> split_;
  TokenBatch batch_;
  std::vector<std::byte> results_;
  std::vector<size_t> result_starts_;
};

}  // namespace ingot
