// Records each rank's stretches, and takes pages for this rank's own.
#include "engine/split_cache.h"

#include <algorithm>
#include <ranges>

namespace ingot {

std::span<const Stretch> SplitSequence::stretches(int rank) const {
  if (stretches_.empty()) return {};
  return stretches_[rank];
}

int64_t SplitSequence::held(int rank) const {
  const std::span own = stretches(rank);
  return own.empty() ? 0 : own.back().slot + own.back().count;
}

int64_t SplitSequence::slots_before(int rank, int64_t position) const {
  for (const Stretch& stretch : stretches(rank)) {
    if (position < stretch.position + stretch.count) {
      return stretch.slot + std::max<int64_t>(position - stretch.position, 0);
    }
  }
  return held(rank);
}

// Under a window or a bias each stretch is a problem of its own, so turns are not short.
int SplitSequence::next_keeper() const {
  constexpr int64_t kTurn = 4 * kPageTokens;
  if (length_ == 0 || stretches_[last_keeper_].back().count < kTurn) return last_keeper_;
  const auto ranks = std::views::iota(0, static_cast<int>(stretches_.size()));
  return std::ranges::min(ranks, {}, [&](int rank) { return held(rank); });
}

int64_t SplitCache::length(int64_t id) const {
  const auto found = sequences_.find(id);
  return found == sequences_.end() ? 0 : found->second.length();
}

void SplitCache::release(int64_t id) {
  if (auto entry = sequences_.extract(id)) clear(entry.mapped());
}

void SplitCache::release_all() {
  sequences_.clear();
  numbers_.release_all();
}

int64_t SplitCache::extend(SplitSequence& sequence, int keeper, int64_t count) {
  const int64_t slot = sequence.held(keeper);
  if (count == 0) return slot;
  sequence.stretches_.resize(ranks_);
  std::vector<Stretch>& stretches = sequence.stretches_[keeper];
  if (stretches.empty() || keeper != sequence.last_keeper_) {
    stretches.push_back({sequence.length_, slot, 0});
  }
  stretches.back().count += count;
  sequence.length_ += count;
  sequence.last_keeper_ = keeper;
  if (keeper == rank_) numbers_.extend(sequence.pages_, slot + count);
  return slot;
}

void SplitCache::clear(SplitSequence& sequence) {
  numbers_.release(sequence.pages_);
  for (std::vector<Stretch>& stretches : sequence.stretches_) stretches.clear();
  sequence.length_ = sequence.last_keeper_ = 0;
}

}  // namespace ingot
