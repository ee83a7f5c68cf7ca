// Hands out tiles by tickets, and orders kernels by a count of finished tiles.
#include "runtime/scheduler.h"

#include <algorithm>
#include <utility>

#include "runtime/cancellation.h"
#include "runtime/error.h"
#include "runtime/os/team.h"

namespace ingot {
namespace {

// An exception must not leave a parallel region, so the first is kept for the caller.
// Only thread 0 hears the host. The others watch `failed`, so that a long tile ends with the call.
template <class Work>
void keep_first_error(int thread, std::atomic<bool>& failed, std::exception_ptr& error,
                      const Work& work) {
  const std::atomic<bool>* watched = thread != 0 ? watch_flag(&failed) : nullptr;
  try {
    work();
  } catch (...) {
    if (!failed.exchange(true)) error = std::current_exception();
  }
  if (thread != 0) watch_flag(watched);
}

// At the team's barrier, thread 0 would not hear the host while another is still in a long tile.
void listen_until(const std::atomic<int64_t>& finished, int64_t goal,
                  const std::atomic<bool>& failed) {
  for (Backoff backoff; finished.load(std::memory_order_relaxed) < goal && !failed;
       backoff.wait()) {
    throw_if_cancelled();
  }
}

template <class Work>
decltype(auto) at_node(const Kernel& kernel, const Work& work) {
  return in_context([&] { return kernel.node->describe(); }, work);
}

}  // namespace

void Scheduler::plan(std::span<const Kernel* const> kernels, const Frame& frame) {
  constexpr int64_t kScratchAlignment = 4096;
  steps_.clear();
  steps_.reserve(kernels.size());  // even for those that have no tiles this time
  sequence_ends_.clear();
  Demand most;
  int64_t tickets = 0;
  for (const Kernel* kernel : kernels) {
    Step step{.kernel = kernel,
              .tiles = 0,
              .tiles_before = most.tiles,
              .first_ticket = tickets,
              .first_end = sequence_ends_.size(),
              .sequences = kernel->joins_sequences() ? 1 : frame.sequences.size(),
              .next_stream = SIZE_MAX};
    for (size_t sequence = 0; sequence < step.sequences; ++sequence) {
      const Demand demand = at_node(*kernel, [&] { return kernel->plan(frame, sequence); });
      step.tiles += demand.tiles;
      if (demand.streams) step.next_stream = steps_.size();
      sequence_ends_.push_back(step.tiles);
      most.scratch_bytes = std::max(most.scratch_bytes, demand.scratch_bytes);
      most.handover_bytes = std::max(most.handover_bytes, demand.handover_bytes);
    }
    if (step.tiles == 0) continue;
    most.tiles += step.tiles;
    tickets += divide_up(step.tiles, threads());
    steps_.push_back(step);
  }
  for (size_t next = steps_.size(), i = next; i-- > 0;) {
    next = steps_[i].next_stream = std::min(next, steps_[i].next_stream);
  }
  scratch_stride_ = round_up(most.scratch_bytes, kScratchAlignment);
  scratch_.reserve(scratch_stride_ * threads());
  handover_.reserve(most.handover_bytes);
}

// Runs what is left of one thread's share of a step, and returns how many tiles that was.
int64_t Scheduler::run_share(const Frame& frame, const Step& step, int owner, int thread) {
  std::byte* scratch = scratch_.data() + thread * scratch_stride_;
  const Interval share = share_of(step.tiles, owner, threads());
  const std::span ends(sequence_ends_.data() + step.first_end, step.sequences);
  std::atomic<int64_t>& cursor = cursors_[owner].value;
  int64_t done = 0;
  for (int64_t seen = cursor.load(std::memory_order_relaxed);;) {
    const int64_t ticket = std::max(seen, step.first_ticket);
    const int64_t index = share.begin + ticket - step.first_ticket;
    if (index >= share.end || failed_.load(std::memory_order_relaxed)) return done;
    // Before it takes a tile, so that the others can go on while a slow callback runs.
    if (thread == 0) throw_if_cancelled();
    if (!cursor.compare_exchange_weak(seen, ticket + 1, std::memory_order_relaxed)) continue;
    seen = ticket + 1;
    const size_t sequence = std::ranges::upper_bound(ends, index) - ends.begin();
    const int64_t first = sequence == 0 ? 0 : ends[sequence - 1];
    at_node(*step.kernel, [&] {
      step.kernel->run(frame, {sequence, index - first, ends[sequence] - first, thread, scratch});
    });
    ++done;
  }
}

// Fetches a little of a step's stream into the level 2 cache. Returns false if there is no more.
bool Scheduler::look_ahead(const Frame& frame, size_t step, int thread, Lookahead& ahead) const {
  constexpr size_t kLine = 64;
  constexpr size_t kAtOnce = 16 * kLine;
  constexpr size_t kMost = 256 << 10;
  if (step == steps_.size()) return false;
  if (std::exchange(ahead.step, step) != step) {
    const Interval share = share_of(steps_[step].tiles, thread, threads());
    ahead.left = {};
    if (share.size() > 0) ahead.left = steps_[step].kernel->stream_from(frame, share.begin);
    ahead.left = ahead.left.first(std::min(ahead.left.size(), kMost));
  }
  const size_t bytes = std::min(ahead.left.size(), kAtOnce);
  for (size_t at = 0; at < bytes; at += kLine) __builtin_prefetch(&ahead.left[at], 0, 2);
  ahead.left = ahead.left.subspan(bytes);
  return bytes > 0;
}

void Scheduler::work(const Frame& frame, int thread) {
  std::atomic<int64_t>& finished = finished_tiles_.value;
  Lookahead ahead;
  for (Step& step : steps_) {
    for (Backoff backoff; finished.load(std::memory_order_acquire) < step.tiles_before;) {
      if (failed_.load(std::memory_order_relaxed)) return;
      if (look_ahead(frame, step.next_stream, thread, ahead)) continue;
      if (thread == 0) throw_if_cancelled();
      backoff.wait();
    }
    const int64_t goal = step.tiles_before + step.tiles;
    for (int turn = 0; turn < threads(); ++turn) {
      const int64_t done = run_share(frame, step, (thread + turn) % threads(), thread);
      if (done == 0) {
        if (finished.load(std::memory_order_relaxed) >= goal) break;
      } else if (finished.fetch_add(done, std::memory_order_release) + done == goal) {
        if (timed_) step.finished = Clock::now();
        break;
      }
    }
  }
  if (thread == 0 && !steps_.empty()) {
    listen_until(finished, steps_.back().tiles_before + steps_.back().tiles, failed_);
  }
}

void Scheduler::report(Clock::time_point origin, Clock::time_point start,
                       std::vector<NodeTime>& profile) const {
  using Seconds = std::chrono::duration<double>;
  Value previous = nullptr;
  for (const Step& step : steps_) {
    const Value node = step.kernel->node;
    if (node != previous) profile.push_back({node, Seconds(start - origin).count(), 0});
    previous = node;
    const Clock::time_point end = std::max(start, step.finished);
    profile.back().seconds += Seconds(end - start).count();
    start = end;
  }
}

void Scheduler::run(std::span<const Kernel* const> kernels, Frame frame,
                    std::vector<NodeTime>* profile, Clock::time_point origin) {
  plan(kernels, frame);
  frame.handover = handover_.data();
  finished_tiles_.value = 0;
  for (Counter& cursor : cursors_) cursor.value = 0;
  failed_ = false;
  timed_ = profile != nullptr;
  const Clock::time_point start = Clock::now();
  // Two captures fit inside std::function, so this does not allocate.
  run_team(threads(), [this, &frame](int thread) {
    keep_first_error(thread, failed_, error_, [&] { work(frame, thread); });
  });
  if (failed_) std::rethrow_exception(std::exchange(error_, nullptr));
  if (profile) report(origin, start, *profile);
}

void parallel_for(int threads, int64_t count, const std::function<void(int64_t)>& work) {
  std::atomic<int64_t> next = 0, finished = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  run_team(count > 1 ? threads : 1, [&](int thread) {
    keep_first_error(thread, failed, error, [&] {
      for (int64_t index = next++; index < count && !failed; index = next++) {
        if (thread == 0) throw_if_cancelled();
        work(index);
        ++finished;
      }
      if (thread == 0) listen_until(finished, count, failed);
    });
  });
  if (failed) std::rethrow_exception(error);
}

}  // namespace ingot
