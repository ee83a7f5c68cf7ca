// Which rank holds which positions of each sequence. Every rank keeps the same record.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "engine/page_numbers.h"
#include "runtime/kernel.h"

namespace ingot {

// New positions are cut into twice as many chunks as there are ranks, and dealt out there and back.
// Under a causal mask, an early and a late chunk then cost each rank the same.
struct Deal {
  int64_t length;
  int ranks;

  int chunks() const { return 2 * ranks; }
  Interval chunk(int index) const { return share_of(length, index, chunks()); }  // may be empty
  int rank_of(int index) const { return index < ranks ? index : chunks() - 1 - index; }
  std::array<Interval, 2> share(int rank) const {
    return {chunk(rank), chunk(chunks() - 1 - rank)};
  }
};

// A rank stores its positions in order and without gaps, in slots that count from 0.
struct Stretch {
  int64_t position, slot, count;
};

class SplitSequence {
 public:
  int64_t length() const { return length_; }
  std::span<const int32_t> pages() const { return pages_; }  // this rank's
  std::span<const Stretch> stretches(int rank) const;
  int64_t held(int rank) const;
  int64_t slots_before(int rank, int64_t position) const;
  // Who is to keep the next positions, if every rank computes them.
  int next_keeper() const;

 private:
  friend class SplitCache;

  std::vector<std::vector<Stretch>> stretches_;  // by rank
  std::vector<int32_t> pages_;
  int64_t length_ = 0;
  int last_keeper_ = 0;
};

class SplitCache {
 public:
  SplitCache(int rank, int ranks) : rank_(rank), ranks_(ranks) {}

  SplitSequence& sequence(int64_t id) { return sequences_[id]; }  // empty, if it is new
  int64_t length(int64_t id) const;
  void release(int64_t id);
  void release_all();

  // These serve for a sequence with no id too. Returns the first new slot of the keeper's.
  int64_t extend(SplitSequence& sequence, int keeper, int64_t count);
  void clear(SplitSequence& sequence);

  int64_t most_pages() const { return numbers_.most_in_use(); }  // that this rank has ever held

 private:
  int rank_, ranks_;
  std::unordered_map<int64_t, SplitSequence> sequences_;
  PageNumbers numbers_;
};

}  // namespace ingot
