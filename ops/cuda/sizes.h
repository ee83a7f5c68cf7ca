// Turns symbolic sizes into the columns of a small table, and a batch into its rows.
//
// Nearly every size in a graph is a multiple of one of a few polynomials, such as the length of a
// sequence, so the table stays narrow however many layers there are.
#pragma once

#include <span>
#include <vector>

#include "ops/cuda/kernels/operand.h"
#include "runtime/backend.h"

namespace ingot::cuda {

class SizeColumns {
 public:
  struct Column {
    Dim dim;
    bool running;  // the sum over the sequences before, in place of the sequence's own
    bool operator==(const Column&) const = default;
  };

  Size each(const Dim& dim) { return find(dim, false); }
  Size running(const Dim& dim) { return find(dim, true); }
  const std::vector<Column>& all() const { return columns_; }

 private:
  Size find(const Dim& dim, bool running);

  std::vector<Column> columns_{{Dim(1), false}};
};

// Launches may depend only on the buckets, which many batches share. Kernels read the rest.
class BatchSizes {
 public:
  explicit BatchSizes(const SizeColumns& columns) : columns_(columns.all()) {}

  // Allocates only for more sequences than ever before.
  void update(std::span<const Sequence> sequences);

  const std::vector<int64_t>& buckets() const { return buckets_; }
  int64_t padded_sequences() const { return buckets_[columns_.size()]; }
  int64_t pages_per_sequence() const { return buckets_[columns_.size() + 1]; }
  // For a running size, at least its total. For any other, at least its largest value.
  int64_t bound(Size size) const;

  std::span<const int64_t> entries() const { return entries_; }
  SizeTable table(const int64_t* copy) const { return {copy, static_cast<int>(columns_.size())}; }
  int64_t at(Size size, int64_t sequence) const {
    return table(entries_.data()).at(size, sequence);
  }
  int64_t total(Size running) const { return at(running, padded_sequences()); }

 private:
  const std::vector<SizeColumns::Column>& columns_;
  std::vector<int64_t> entries_, buckets_;
};

}  // namespace ingot::cuda
