// Keeps what each thread watches.
#include "runtime/cancellation.h"

#include <chrono>
#include <utility>

namespace ingot {
namespace {

struct Watch {
  const std::atomic<bool>* flag = nullptr;
  Poll poll;
  double last_poll = 0;
  bool polling = false;  // so that a callback which calls the library is not called again
};

constinit thread_local Watch watch;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool poll_cancels(Watch& own) {
  if (own.polling || seconds_now() - own.last_poll < own.poll.interval_seconds) return false;
  own.polling = true;
  const bool cancels = own.poll.function(own.poll.context);
  own.polling = false;
  own.last_poll = seconds_now();
  return cancels;
}

}  // namespace

const std::atomic<bool>* watch_flag(const std::atomic<bool>* flag) {
  return std::exchange(watch.flag, flag);
}

Poll watch_poll(const Poll& poll) {
  if (poll.function != nullptr) watch.last_poll = seconds_now();
  return std::exchange(watch.poll, poll);
}

void throw_if_cancelled() {
  Watch& own = watch;
  if (own.flag != nullptr && own.flag->load(std::memory_order_relaxed)) throw Cancelled{};
  if (own.poll.function != nullptr && poll_cancels(own)) throw Cancelled{};
}

}  // namespace ingot
