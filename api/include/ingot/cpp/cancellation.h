// Ends calls early. A cancelled call throws an Error whose status is INGOT_CANCELLED.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <utility>

#include "ingot/cpp/common.h"

namespace ingot {
inline namespace v1 {

// A flag. Copies share it, and so may threads.
class Canceller {
 public:
  Canceller() : handle_(detail::create(ingot_canceller_free, ingot_canceller_create)) {}

  // It stays cancelled until it is reset. A signal handler may call this.
  void cancel() const { ingot_canceller_cancel(handle_.get()); }
  void reset() const { ingot_canceller_reset(handle_.get()); }
  bool cancelled() const { return ingot_canceller_cancelled(handle_.get()); }

  const ingot_canceller* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_canceller> handle_;
};

// While it lives, this thread's calls end when the canceller is cancelled.
class CancelScope {
 public:
  explicit CancelScope(Canceller canceller)
      : canceller_(std::move(canceller)), before_(ingot_watch_canceller(canceller_.handle())) {}
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope() { ingot_watch_canceller(before_); }

 private:
  Canceller canceller_;
  const ingot_canceller* before_;
};

// While it lives, this thread's calls ask `should_cancel` at each interval. See ingot_poll.
class PollScope {
 public:
  explicit PollScope(std::function<bool()> should_cancel,
                     std::chrono::duration<double> interval = std::chrono::milliseconds(10))
      : should_cancel_(std::move(should_cancel)),
        before_(ingot_watch_poll({ask, this, interval.count()})) {}
  PollScope(const PollScope&) = delete;
  PollScope& operator=(const PollScope&) = delete;
  ~PollScope() { ingot_watch_poll(before_); }

  // An exception from `should_cancel` cancels the call, and is kept here.
  std::exception_ptr thrown() const { return thrown_; }

 private:
  static bool ask(void* context) noexcept {
    PollScope& scope = *static_cast<PollScope*>(context);
    try {
      return scope.should_cancel_();
    } catch (...) {
      scope.thrown_ = std::current_exception();
      return true;
    }
  }

  std::function<bool()> should_cancel_;
  std::exception_ptr thrown_;
  ingot_poll before_;
};

}  // namespace v1
}  // namespace ingot
