// The ranks that share one job: their transfers, and how a failure on one reaches the others.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/exchange.h"
#include "runtime/os/page_buffer.h"

namespace ingot {

// A hash of what the ranks must have in common.
class Terms {
 public:
  template <class... Numbers>
  Terms& add(Numbers... numbers) {
    const std::array all{static_cast<int64_t>(numbers)...};
    return add_bytes(std::as_bytes(std::span(all)));
  }
  template <class T>
  Terms& add_all(std::span<const T> items) {
    return add_bytes(std::as_bytes(items));
  }
  uint64_t hash() const { return hash_; }

 private:
  Terms& add_bytes(std::span<const std::byte> bytes);
  uint64_t hash_ = 0;
};

// Ranks work alone between *meetings*, and transfer only in the `together` that follows one. So a
// rank that fails alone knows that the others will next wait at a meeting, and tells them there.
// One that fails in `together` can only leave, which breaks the group for good.
//
// One thread uses a group at a time.
class Group {
 public:
  explicit Group(std::unique_ptr<Exchange> exchange);  // on every rank at once
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  int rank() const { return exchange_->rank(); }
  int size() const { return exchange_->size(); }
  int ranks_on_host() const { return ranks_on_host_; }
  int threads() const { return threads_; }  // this rank's share of its host
  bool is_broken() const { return failure_.has_value(); }

  // Runs a call that every rank makes, so that it fails on all of them or on none. Calls may nest.
  void call(const std::function<void()>& work);
  // Fails the others' present or next call, unless the latest one has failed already.
  void report(const std::string& failure);

  // These two are for use inside `call`, and fail unless every rank gives the same terms.
  int64_t least(const Terms& terms, int64_t value);
  void together(const Terms& terms, const std::function<void()>& work);

  // The rest are for use inside `together`.
  // Gives each rank's bytes in turn. They last until the next transfer.
  std::span<std::byte> gather(std::span<const std::byte> own);
  void broadcast(std::span<std::byte> data, int root);

  // The ring has two buffers. A pass sends the front one to the next rank, while the back one
  // fills from the rank before, and then they change places.
  void reserve_ring(size_t bytes);
  std::byte* ring_front() const { return buffers_.front().data(); }
  void start_pass(size_t sent, size_t received);
  void move_on();  // many transports move data only while they are called
  void finish_pass();

 private:
  enum class State : int64_t { ready, failed, cancelled };

  int64_t meet(State state, const Terms& terms, int64_t value, const std::string& message = {});
  void leaving_on_failure(const std::function<void()>& work);
  bool poll();
  void wait();

  std::unique_ptr<Exchange> exchange_;
  // Only these are ever lent to the exchange, which may still write to them after a failure.
  std::array<PageBuffer, 2> buffers_;
  int ranks_on_host_ = 1, threads_ = 1;
  bool in_call_ = false, all_have_failed_ = false, passing_ = false;
  std::optional<std::string> failure_;  // that broke the group
};

// Runs `work` as a call of the group, if there is one.
template <class Work>
void call_in(Group* group, const Work& work) {
  group != nullptr ? group->call(std::cref(work)) : work();
}

}  // namespace ingot
