// The C interface to cancelling.
#include "runtime/cancellation.h"

#include "api/boundary.h"

using namespace ingot;

struct ingot_canceller : std::atomic<bool> {};
static_assert(ingot_canceller::is_always_lock_free, "a signal handler may cancel");

ingot_status ingot_canceller_create(ingot_canceller** canceller) {
  return guarded([&] {
    required(canceller, "canceller");
    *canceller = new ingot_canceller{};
  });
}

void ingot_canceller_free(ingot_canceller* canceller) { delete canceller; }

void ingot_canceller_cancel(ingot_canceller* canceller) { canceller->store(true); }

void ingot_canceller_reset(ingot_canceller* canceller) { canceller->store(false); }

bool ingot_canceller_cancelled(const ingot_canceller* canceller) { return canceller->load(); }

const ingot_canceller* ingot_watch_canceller(const ingot_canceller* canceller) {
  return static_cast<const ingot_canceller*>(watch_flag(canceller));
}

ingot_poll ingot_watch_poll(ingot_poll poll) {
  const Poll before = watch_poll({poll.callback, poll.context, poll.interval_seconds});
  return {before.function, before.context, before.interval_seconds};
}
