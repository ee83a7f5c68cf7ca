// Runs token sequences whose positions, and whose cache, are split between the ranks of a group.
#pragma once

#include "engine/executor.h"
#include "engine/ring_attention.h"
#include "engine/token_batch.h"
#include "engine/token_model.h"

namespace ingot {

// Every rank gives the same requests, and gets every result. Several tokens of a request are dealt
// out, and a single one runs on all ranks. A request's first page only names its sequence.
class SplitSession : AttentionDelegate {
 public:
  // The model and the executor outlive it. Fails if the model does not run on the CPU.
  SplitSession(std::shared_ptr<Group> group, const TokenModel& model, Executor& executor);

  Group& group() const { return *group_; }
  SplitCache& cache() { return cache_; }

  // Fails, with the reason, if a job's results would depend on how its tokens are split.
  void require_splittable(const TokenPlan& plan) const;

  // Inside Group::call. The job gives a result for each row, and each request's rows ascend.
  // Request i's result starts at `starts[i]`.
  void run(const TokenJob& job, std::span<const TokenRequest> requests,
           std::vector<std::byte>& results, std::vector<size_t>& starts);

 private:
  // Consecutive tokens of one request.
  struct Piece {
    SplitSequence* sequence;
    TokenRequest request;
    int rank;         // that runs it, or for a single token, that keeps its keys
    Interval result;  // in bytes
    Interval slots;   // of that rank
  };

  Terms terms_of(const TokenJob& job, const TokenPlan& plan,
                 std::span<const TokenRequest> requests) const;
  void cut(std::span<const TokenRequest> requests, int64_t row_bytes, std::vector<size_t>& starts);
  void run_pieces(const TokenJob& job, std::span<Piece> pieces, std::byte* results);
  void run_pass(const std::shared_ptr<const TokenPlan>& plan, std::byte* results);
  bool runs_here(const Piece& piece) const;
  void attend(Value node, const Frame& frame) override { attend(node, &frame); }
  void attend(Value node, const Frame* frame);

  std::shared_ptr<Group> group_;
  const TokenModel& model_;
  Executor& executor_;
  SplitCache cache_;
  StageRunner runner_;
  RingAttention ring_;

  std::vector<Piece> dealt_, single_;
  std::vector<int64_t> rows_;  // of all the pieces, each counted from its own start
  std::span<Piece> pass_;      // the pieces that all ranks now run together
  std::vector<TokenRequest> own_requests_;
  std::vector<std::byte> own_results_;
  TokenBatch batch_;
  RingWork work_;
};

}  // namespace ingot
