// Times the multiply routine and a plain sum, on every thread at once.
#include "ops/cpu/peak.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <vector>

#include "ops/cpu/aligned_floats.h"
#include "ops/cpu/simd/routines.h"
#include "runtime/os/page_buffer.h"
#include "runtime/scheduler.h"

namespace ingot::cpu {
namespace {

// Calls a second, each thread having its own part. The best round counts, since noise only slows.
template <class Call>
double best_rate(int threads, const Call& call) {
  constexpr double kRoundSeconds = 0.01;
  constexpr int kRounds = 16;
  using Clock = std::chrono::steady_clock;
  double best = 0;
  int64_t repeats = 1;
  for (int round = 0; round < kRounds;) {
    const auto start = Clock::now();
    parallel_for(threads, threads, [&](int64_t part) {
      for (int64_t i = 0; i < repeats; ++i) call(part);
    });
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::max(best, static_cast<double>(threads * repeats) / seconds);
    if (seconds < kRoundSeconds) {
      repeats *= 2;
    } else {
      ++round;
    }
  }
  return best;
}

// Zeros would take less power than real data, and so allow a faster clock.
void fill_with_noise(std::span<float> numbers) {
  float number = 0.3F;
  for (float& each : numbers) each = number = 3.9F * number * (1 - number);
}

double measure_multiplying(int threads, Arithmetic arithmetic) {
  constexpr int64_t kPanelWords = 6 << 10;  // with the other operands, under 32 KiB
  const int64_t columns = routines().panel_columns, depth = kPanelWords / columns;
  AlignedFloats operands(kPanelWords + kStripRows * depth);
  fill_with_noise(operands);
  // A page each, so that no thread's prefetcher takes another's lines.
  constexpr int64_t kSumsWords = 2 << 10;
  AlignedFloats sums(threads * std::max(kSumsWords, kStripRows * columns));
  const Multiply multiply = routines().multiply[static_cast<size_t>(arithmetic)];
  const double calls = best_rate(threads, [&](int64_t part) {
    multiply({.rows = kStripRows,
              .depth = depth,
              .a = operands.data() + kPanelWords,
              .a_stride = depth,
              .b = operands.data(),
              .sums = sums.data() + part * (std::ssize(sums) / threads),
              .upcoming = operands.data()});
  });
  return calls * 2 * kStripRows * columns * depth * numbers_per_word(arithmetic);
}

double measure_reading(int threads, int64_t bytes) {
  const PageBuffer buffer(bytes);
  const int64_t each = bytes / threads / kCacheLine * kLineWords;
  const auto part_of = [&](int64_t part) {
    return reinterpret_cast<float*>(buffer.data()) + part * each;
  };
  // Until they are written, all pages are the same one.
  parallel_for(threads, threads, [&](int64_t part) { std::fill_n(part_of(part), each, 1.0F); });
  const double calls =
      best_rate(threads, [&](int64_t part) { routines().sum(part_of(part), each); });
  return calls * each * sizeof(float);
}

}  // namespace

Arithmetic arithmetic_of(std::string_view kernel) {
  for (size_t number = 0; number < routines().multiply.size(); ++number) {
    const auto arithmetic = static_cast<Arithmetic>(number);
    if (!kernel.starts_with("reference") && kernel.find(name_of(arithmetic)) != kernel.npos) {
      return arithmetic;
    }
  }
  return Arithmetic::f32;
}

double Peak::operations_per_second(Arithmetic arithmetic) {
  double& rate = multiplying_[arithmetic];
  if (rate == 0) rate = measure_multiplying(threads_, arithmetic);
  return rate;
}

double Peak::bytes_per_second(double footprint) {
  constexpr double kLeastEach = 16 << 10, kMost = 1 << 30;
  // Rounded down, since less memory is never slower to read.
  const auto bytes = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(footprint, kLeastEach * threads_, kMost))));
  double& rate = reading_[bytes];
  if (rate == 0) rate = measure_reading(threads_, bytes);
  return rate;
}

}  // namespace ingot::cpu
