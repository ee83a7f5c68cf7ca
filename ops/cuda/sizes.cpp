// The table of sizes, and its buckets.
#include "ops/cuda/sizes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/error.h"

namespace ingot::cuda {
namespace {

int64_t power_of_two_from(int64_t n) {
  return n <= 0 ? 0 : std::bit_ceil(static_cast<uint64_t>(n));
}

// Padding costs nothing in a few rows, at most an eighth in more, and a thirty-second in many.
int64_t bucket_of_total(int64_t total) {
  const int64_t power = power_of_two_from(total);
  if (total <= 32) return power;
  return round_up(total, total <= 2048 ? std::max<int64_t>(power / 16, 16) : power / 64);
}

[[noreturn]] void fail_on_size() {
  fail("the batch is over the limit of {} elements", kMaxElements);
}

}  // namespace

Size SizeColumns::find(const Dim& dim, bool running) {
  if (dim == 0 || (dim.is_constant() && !running)) return {dim.constant_term()};
  int64_t multiple = dim.constant_term();
  for (const Dim::Term& term : dim.terms()) multiple = std::gcd(multiple, term.coefficient);
  const Column column{*dim.divide_exactly(multiple), running};
  auto place = std::ranges::find(columns_, column);
  if (place == columns_.end()) place = columns_.insert(place, column);
  return {multiple, static_cast<int>(place - columns_.begin())};
}

void BatchSizes::update(std::span<const Sequence> sequences) {
  const size_t width = columns_.size();
  const size_t padded = power_of_two_from(std::ssize(sequences));
  entries_.assign((padded + 1) * width, 0);
  buckets_.resize(width + 2);
  for (size_t c = 0; c < width; ++c) {
    const auto& [dim, running] = columns_[c];
    int64_t extent = 0;
    for (size_t s = 0; s < padded; ++s) {
      const int64_t value = s < sequences.size() ? dim.evaluate(sequences[s].bindings) : 0;
      if (running && (value < 0 || value > kMaxElements - extent)) fail_on_size();
      extent = running ? extent + value : std::max(extent, value);
      entries_[(s + running) * width + c] = running ? extent : value;
    }
    buckets_[c] =
        running ? bucket_of_total(extent) : power_of_two_from(std::min(extent, 2 * kMaxElements));
  }
  size_t pages = 0;
  for (const Sequence& sequence : sequences) pages = std::max(pages, sequence.pages.size());
  buckets_[width] = padded;
  buckets_[width + 1] = power_of_two_from(pages);
}

int64_t BatchSizes::bound(Size size) const {
  int64_t bound = 0;
  if (__builtin_mul_overflow(buckets_[size.column], size.multiple, &bound) ||
      bound > 2 * kMaxElements) {
    fail_on_size();
  }
  return bound;
}

}  // namespace ingot::cuda
