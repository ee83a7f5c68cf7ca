// Lets the host end a thread's work early, by a flag or by a callback.
#pragma once

#include <atomic>

namespace ingot {

// Not an Error, so nothing that recovers from bad input catches it.
struct Cancelled {};

// Returns true to cancel.
using PollFunction = bool(void* context);
struct Poll {
  PollFunction* function = nullptr;
  void* context = nullptr;
  double interval_seconds = 0;
};

// These set what this thread's checks look at, and return what they looked at before.
const std::atomic<bool>* watch_flag(const std::atomic<bool>* flag);
Poll watch_poll(const Poll& poll);

// Cheap enough for every tile. Only the thread that the host called sees anything to watch.
void throw_if_cancelled();

}  // namespace ingot
