// Schedules a block's fibres.
//
// A warp runs as far as it can before the next one starts, and the order of warps, lanes and blocks
// alternates. So a missing barrier gives a wrong result here, where a device would usually hide it.
#include "tests/cuda/shim/threads.h"

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace shim {
namespace {

constexpr size_t kStackBytes = size_t{64} << 10;

struct Context {
  void* jump[5];  // for __builtin_setjmp, which unlike swapcontext makes no system call
  const void* stack;
  size_t stack_bytes;
};

struct Fibre {
  enum class State { ready, at_warp_barrier, at_block_barrier, done };

  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  Context context{.stack = stack.get(), .stack_bytes = kStackBytes};
  bool started = false;
  State state = State::done;
  int exchanges = 0;
  std::vector<PendingCopy> copies;

  Fibre() = default;
  Fibre(Fibre&&) = default;
  ~Fibre() {
#ifdef __SANITIZE_ADDRESS__
    if (stack) ASAN_UNPOISON_MEMORY_REGION(stack.get(), kStackBytes);
#endif
  }
};
using State = Fibre::State;

struct Scheduler {
  std::vector<Fibre> fibres;
  Context own{};
  Fibre* running = nullptr;
  const std::function<void()>* work = nullptr;
  Block block;
  bool backwards = false, votes = false, last_votes = false;
  // Two in turn, as a lane may reach the next exchange while others still read the last.
  std::array<std::array<std::max_align_t, kLanes * kMaxSharedValue / sizeof(std::max_align_t)>, 2>
      slots;
};
thread_local Scheduler scheduler;

void announce_switch([[maybe_unused]] void** saved, [[maybe_unused]] const Context& to) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(saved, to.stack, to.stack_bytes);
#endif
}

void announce_arrival([[maybe_unused]] void* saved, [[maybe_unused]] Context* from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(saved, from ? &from->stack : nullptr,
                                  from ? &from->stack_bytes : nullptr);
#endif
}

[[gnu::noinline, gnu::no_sanitize_address]] void jump_to(Context& to, const ucontext_t* start) {
  if (start != nullptr) setcontext(start);
  __builtin_longjmp(to.jump, 1);
}

[[gnu::noinline, gnu::no_sanitize_address]] void switch_context(Context& from, Context& to,
                                                                const ucontext_t* start) {
  if (__builtin_setjmp(from.jump) == 0) jump_to(to, start);
}

void pause(State state) {
  Scheduler& s = scheduler;
  s.running->state = state;
  void* saved = nullptr;
  announce_switch(&saved, s.own);
  switch_context(s.running->context, s.own, nullptr);
  announce_arrival(saved, &s.own);
}

void fibre_main() {
  announce_arrival(nullptr, &scheduler.own);
  for (;;) {
    (*scheduler.work)();
    pause(State::done);
  }
}

const ucontext_t* entry_of(Fibre& fibre) {
  static thread_local ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = fibre.stack.get(), .ss_size = kStackBytes};
  makecontext(&start, fibre_main, 0);
  return &start;
}

void resume(Scheduler& s, unsigned thread) {
  Fibre& fibre = s.fibres[thread];
  s.running = &fibre;
  threadIdx = {thread, 0, 0};
  const ucontext_t* start = fibre.started ? nullptr : entry_of(fibre);
  fibre.started = true;
  void* saved = nullptr;
  announce_switch(&saved, fibre.context);
  switch_context(s.own, fibre.context, start);
  announce_arrival(saved, nullptr);
}

// Until it is done or at a block barrier. Returns whether it is at a barrier.
bool run_warp(Scheduler& s, unsigned warp) {
  for (;;) {
    int exchanging = 0, waiting = 0;
    for (unsigned i = 0; i < kLanes; ++i) {
      const unsigned thread = warp * kLanes + (s.backwards ? kLanes - 1 - i : i);
      if (s.fibres[thread].state != State::done) resume(s, thread);
      exchanging += s.fibres[thread].state == State::at_warp_barrier;
      waiting += s.fibres[thread].state == State::at_block_barrier;
    }
    if (exchanging == 0) return waiting > 0;
    require(exchanging == kLanes, "only some lanes reached a warp-wide instruction");
  }
}

void run_block(Scheduler& s, unsigned threads) {
  for (unsigned thread = 0; thread < threads; ++thread) {
    s.fibres[thread].state = State::ready;
    s.fibres[thread].exchanges = 0;
    s.fibres[thread].copies.clear();
  }
  s.block.has_awaited = false;
  const unsigned warps = threads / kLanes;
  for (bool waiting = true; waiting;) {
    waiting = s.votes = false;
    for (unsigned i = 0; i < warps; ++i) waiting |= run_warp(s, s.backwards ? warps - 1 - i : i);
    s.last_votes = s.votes;
  }
  require(s.block.has_awaited, "a block ended without calling await_inputs");
}

}  // namespace

void require(bool condition, const char* otherwise) {
  if (condition) return;
  std::fprintf(stderr, "CUDA shim: %s\n", otherwise);
  std::abort();
}

void run_grid(dim3 grid, unsigned threads, size_t shared_bytes,
              const std::function<void()>& thread) {
  Scheduler& s = scheduler;
  require(threads % kLanes == 0, "a block with part of a warp");
  if (s.fibres.size() < threads) s.fibres.resize(threads);
  s.work = &thread;
  s.block.shared_memory = std::make_unique<std::max_align_t[]>(
      (shared_bytes + sizeof(std::max_align_t) - 1) / sizeof(std::max_align_t));
  gridDim = grid;
  blockDim = {threads};
  const bool last_first = s.backwards;
  const size_t blocks = size_t{grid.x} * grid.y;
  for (size_t i = 0; i < blocks; ++i) {
    const size_t number = last_first ? blocks - 1 - i : i;
    blockIdx = dim3(number % grid.x, number / grid.x, 0);
    std::memset(static_cast<void*>(s.block.shared_memory.get()), kPoison, shared_bytes);
    run_block(s, threads);
    s.backwards = !s.backwards;
  }
  s.backwards = !last_first;
}

Block& block() { return scheduler.block; }

std::vector<PendingCopy>& pending_copies() { return scheduler.running->copies; }

bool synchronise_block(bool vote) {
  scheduler.votes |= vote;
  pause(State::at_block_barrier);
  return scheduler.last_votes;
}

const void* exchange(const void* value, size_t bytes) {
  auto* slots =
      reinterpret_cast<std::byte*>(scheduler.slots[scheduler.running->exchanges++ % 2].data());
  std::memcpy(slots + lane() * bytes, value, bytes);
  pause(State::at_warp_barrier);
  return slots;
}

}  // namespace shim
