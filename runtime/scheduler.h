// Runs kernels in order, sharing out their tiles inside one parallel region.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "runtime/kernel.h"
#include "runtime/os/page_buffer.h"

namespace ingot {

// Each thread starts on its own consecutive tiles, whose data its cache holds or is fetching, and
// then takes from the others. A kernel ends when its tiles do, so nobody waits for a late thread.
class Scheduler {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Scheduler(int threads) : cursors_(threads) {}

  // Allocates only for more work than ever before. An Error is given its node's name.
  // With `profile`, it appends each node's time, counted from `origin`.
  void run(std::span<const Kernel* const> kernels, Frame frame,
           std::vector<NodeTime>* profile = nullptr, Clock::time_point origin = {});

 private:
  struct Step {
    const Kernel* kernel;
    int64_t tiles;
    int64_t tiles_before;  // in all earlier steps
    int64_t first_ticket;  // where each thread's cursor starts on this step
    size_t first_end;      // in sequence_ends_
    size_t sequences;
    size_t next_stream;  // the first step from here on that streams, or the count of steps
    Clock::time_point finished;
  };
  struct alignas(128) Counter {
    std::atomic<int64_t> value;
  };

  void plan(std::span<const Kernel* const> kernels, const Frame& frame);
  // What a thread has yet to fetch of its share of a coming step.
  struct Lookahead {
    size_t step = SIZE_MAX;
    std::span<const std::byte> left;
  };

  bool look_ahead(const Frame& frame, size_t step, int thread, Lookahead& ahead) const;
  void work(const Frame& frame, int thread);
  int64_t run_share(const Frame& frame, const Step& step, int owner, int thread);
  void report(Clock::time_point origin, Clock::time_point start,
              std::vector<NodeTime>& profile) const;
  int threads() const { return static_cast<int>(cursors_.size()); }

  Counter finished_tiles_;
  std::vector<Counter> cursors_;  // each thread's next ticket
  std::vector<Step> steps_;
  std::vector<int64_t> sequence_ends_;  // for each step, the running count of its tiles
  PageBuffer scratch_, handover_;
  size_t scratch_stride_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  bool timed_ = false;
};

// Calls `work` for each index below `count`, in parallel. For preparation: it allocates.
void parallel_for(int threads, int64_t count, const std::function<void(int64_t)>& work);

}  // namespace ingot
