// Starts threads that do nothing, and ends them, leaving nothing behind that counts against a
// limit.
#include "runtime/os/spare_threads.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <system_error>
#include <vector>

#include "runtime/error.h"

namespace ingot {
namespace {

// The C library would keep a stack of its own for reuse, so each is given one.
struct Trial {
  std::mutex* held = nullptr;  // until all have started
  size_t stack_bytes = 0;
  void* stack = MAP_FAILED;
  pthread_t thread{};
  long id = 0;

  // Returns 0, or the number of the error.
  int start() {
    constexpr size_t kMargin = size_t{1} << 20;  // for what a real thread allocates as it starts
    pthread_attr_t attributes;
    if (const int error = pthread_getattr_default_np(&attributes)) return error;
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    stack_bytes += kMargin;
    stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    int error =
        stack == MAP_FAILED ? errno : pthread_attr_setstack(&attributes, stack, stack_bytes);
    if (error == 0) error = pthread_create(&thread, &attributes, wait, this);
    if (error != 0 && stack != MAP_FAILED) munmap(stack, stack_bytes);
    pthread_attr_destroy(&attributes);
    return error;
  }

  static void* wait(void* context) {
    Trial& trial = *static_cast<Trial*>(context);
    trial.id = syscall(SYS_gettid);
    const std::lock_guard lock(*trial.held);
    return nullptr;
  }

  void end() const {
    constexpr int kMostYields = 1000;  // a debugger may keep it for longer
    pthread_join(thread, nullptr);
    munmap(stack, stack_bytes);
    // The kernel counts it for a moment more. Signal 0 only asks whether it exists.
    for (int i = 0; i < kMostYields && syscall(SYS_tgkill, getpid(), id, 0) == 0; ++i)
      sched_yield();
  }
};

}  // namespace

void require_spare_threads(int count) {
  std::mutex held;
  std::vector<Trial> trials(count, Trial{&held});
  int started = 0, error = 0;
  held.lock();
  while (started < count && (error = trials[started].start()) == 0) ++started;
  held.unlock();
  for (int i = 0; i < started; ++i) trials[i].end();
  if (error == 0) return;
  fail("cannot start {} more threads, only {}: {}; ask for fewer", count, started,
       std::generic_category().message(error));
}

}  // namespace ingot
