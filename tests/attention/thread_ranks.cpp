// An exchange in which each rank posts what it sends, and takes what it needs once all have posted.
#include "tests/attention/thread_ranks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace attention_tests {
namespace {

struct Board {
  std::mutex mutex;
  std::vector<std::vector<std::string>> posts;  // by rank and transfer
  std::vector<bool> has_left;
  std::string failure;
};

struct Rank {
  Board& board;
  int rank, size, passes_to_failure;
  // The transfer in hand copies the posts of `count` ranks.
  char* to = nullptr;
  size_t room = 0;
  int first = 0, count = 0;

  static Rank& of(void* context) { return *static_cast<Rank*>(context); }

  void start(const void* out, size_t out_size, void* in, size_t in_size, int from, int ranks) {
    const std::lock_guard lock(board.mutex);
    const auto* bytes = static_cast<const char*>(out);
    board.posts[rank].emplace_back(bytes, bytes + out_size);
    to = static_cast<char*>(in);
    room = in_size;
    first = from;
    count = ranks;
  }

  ingot_transfer_state poll(const char** failure) {
    const std::lock_guard lock(board.mutex);
    const size_t transfer = board.posts[rank].size() - 1;
    bool waits = false;
    for (int other = 0; other < size; ++other) {
      if (board.posts[other].size() > transfer) continue;
      waits = true;
      if (board.has_left[other] && board.failure.empty()) board.failure = "a rank has left";
    }
    *failure = board.failure.c_str();
    if (passes_to_failure == 0) *failure = "the cable is cut";
    if (passes_to_failure == 0 || (waits && !board.failure.empty())) return INGOT_TRANSFER_FAILED;
    if (waits) return INGOT_TRANSFER_PENDING;
    std::string all;
    for (int other = first; other < first + count; ++other) all += board.posts[other][transfer];
    EXPECT_EQ(all.size(), room);
    std::copy_n(all.data(), std::min(all.size(), room), to);
    return INGOT_TRANSFER_DONE;
  }

  ingot_exchange exchange() {
    return {rank,
            size,
            this,
            [](void* context, const void* out, size_t out_size, void* in, size_t in_size) {
              Rank& self = of(context);
              --self.passes_to_failure;
              self.start(out, out_size, in, in_size, (self.rank + self.size - 1) % self.size, 1);
            },
            [](void* context, const void* own, size_t bytes, void* all) {
              of(context).start(own, bytes, all, bytes * of(context).size, 0, of(context).size);
            },
            [](void* context, void* data, size_t bytes, int root) {
              of(context).start(data, bytes, data, bytes, root, 1);
            },
            [](void* context, const char** failure) { return of(context).poll(failure); },
            [](void* context, const char* failure) {
              Board& shared = of(context).board;
              const std::lock_guard lock(shared.mutex);
              shared.has_left[of(context).rank] = true;
              if (failure != nullptr && shared.failure.empty()) shared.failure = failure;
            }};
  }
};

}  // namespace

void on_each_rank(int ranks, const std::function<void(const ingot::Group&)>& work, int fails_at) {
  Board board;
  board.posts.resize(ranks);
  board.has_left.resize(ranks);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      Rank own{board, rank, ranks, fails_at > 0 && rank == ranks - 1 ? fails_at : -1};
      try {
        work(ingot::Group(own.exchange()));
      } catch (const std::exception& error) {
        ADD_FAILURE() << "rank " << rank << " of " << ranks << ": " << error.what();
      }
    });
  }
}

std::vector<int64_t> own_positions(const ingot::Group& group, int64_t length) {
  std::vector<int64_t> positions;
  const ingot_share share = group.share(length);
  for (const ingot_chunk chunk : {share.early, share.late}) {
    for (int64_t i = 0; i < chunk.count; ++i) positions.push_back(chunk.start + i);
  }
  return positions;
}

}  // namespace attention_tests
