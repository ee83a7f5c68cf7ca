// Runs a function on a team of OpenMP threads, which sleep when idle and survive a fork.
#pragma once

#include <functional>

namespace ingot {

// Calls `work` with each thread's number, from 0. There may be fewer threads than asked for, as
// inside another parallel region. `work` does not throw. Fails if the threads cannot be started.
void run_team(int threads, const std::function<void(int)>& work);

// While it lives, a library that this thread calls starts no team of its own.
class NoOtherTeam {
 public:
  NoOtherTeam();
  NoOtherTeam(const NoOtherTeam&) = delete;
  NoOtherTeam& operator=(const NoOtherTeam&) = delete;
  ~NoOtherTeam();

 private:
  int callers_threads_;
};

// Waits for another thread: at first by spinning, then by giving the core to whoever needs it.
class Backoff {
 public:
  void wait();

 private:
  int spins_ = 0;
};

}  // namespace ingot
