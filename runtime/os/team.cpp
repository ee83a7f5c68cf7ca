// The one OpenMP parallel region, on GNU's runtime or LLVM's.
#include "runtime/os/team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <strings.h>

#include <cstdlib>

#include "runtime/os/spare_threads.h"

// Only LLVM's runtime has it, and that one may be installed under GNU's name.
extern "C" void kmp_set_blocktime(int milliseconds) __attribute__((weak));

namespace ingot {
namespace {

// OpenMP keeps a team for each thread that calls it.
thread_local int threads_in_team = 1;

// A child of fork has only the forking thread. GNU's runtime would wait there for the rest of its
// team forever, unless the team was dismissed first.
void dismiss_team() {
  omp_pause_resource_all(omp_pause_soft);
  threads_in_team = 1;
}

// LLVM's runtime starts afresh in a child, unless this variable forbids it, as scikit-learn's
// import makes it do. The child would then wait for its parent's threads, so it works alone.
bool is_stranded = false;
void check_child() {
  const char* const restarts = std::getenv("KMP_INIT_AT_FORK");
  is_stranded |= kmp_set_blocktime && restarts && strcasecmp(restarts, "true") != 0;
}

}  // namespace

void run_team(int threads, const std::function<void(int)>& work) {
  if (threads == 1 || is_stranded) return work(0);  // even a region of one thread may allocate
  [[maybe_unused]] static const int registered = pthread_atfork(dismiss_team, nullptr, check_child);
  // Both runtimes end the process if they cannot start a thread.
  if (threads > threads_in_team && !omp_in_parallel()) {
    require_spare_threads(threads - threads_in_team);
    threads_in_team = threads;
  }
  // LLVM's threads would spin for 200 ms after a run. One is enough to bridge two runs.
  if (kmp_set_blocktime) kmp_set_blocktime(1);
#pragma omp parallel num_threads(threads)
  work(omp_get_thread_num());
}

NoOtherTeam::NoOtherTeam() : callers_threads_(omp_get_max_threads()) { omp_set_num_threads(1); }
NoOtherTeam::~NoOtherTeam() { omp_set_num_threads(callers_threads_); }

void Backoff::wait() {
  constexpr int kSpinsBeforeYielding = 2000;
  if (spins_ == kSpinsBeforeYielding) {
    sched_yield();
    return;
  }
  ++spins_;
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace ingot
