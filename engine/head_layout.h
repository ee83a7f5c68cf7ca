// Where the heads of a batch of sequences lie in a caller's array, with every size checked.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/attention_problem.h"

namespace ingot {

// Of batch, sequence position, head and channel. In `thd`, sequences' tokens lie back to back.
enum class HeadLayout : uint8_t { bshd, sbhd, bhsd, thd };

struct HeadStrides {
  int64_t batch = 0, position = 0, head = 0;  // in floats; all zeros for a dense array
};

template <class T>
struct HeadArray {
  std::span<T> data;
  HeadLayout layout = HeadLayout::bshd;
  HeadStrides strides;
};

struct SequenceLengths {
  int64_t padded = 0;                // positions for each sequence, in a layout with a batch axis
  std::span<const int64_t> lengths;  // optional: how many of those are in use
  std::span<const int64_t> offsets;  // optional: each sequence's first token in `thd`, and the end
};

inline constexpr int64_t kMostPositions = int64_t{1} << 36;
inline constexpr int64_t kMostHeads = 1 << 14, kLargestHead = 1 << 14;

// Fails unless `least <= value <= most`.
void require_between(int64_t value, int64_t least, int64_t most, std::string_view what);

// Each sequence's length, and its place among packed tokens.
class SequenceRows {
 public:
  // `what` names the positions in messages.
  void set(int64_t batch, const SequenceLengths& given, std::string_view what);

  int64_t batch() const { return std::ssize(lengths_); }
  int64_t padded() const { return padded_; }
  int64_t longest() const { return longest_; }
  int64_t length(size_t sequence) const { return lengths_[sequence]; }
  int64_t start(size_t sequence) const { return starts_[sequence]; }
  int64_t tokens() const { return starts_.back(); }

 private:
  int64_t padded_ = 0, longest_ = 0;
  std::vector<int64_t> lengths_, starts_;
};

struct HeadShape {
  int64_t heads, size;
};

class HeadPlacement {
 public:
  // Fails if the heads pass the end of the array, or if any that are to be written overlap.
  template <class T>
  HeadPlacement(const HeadArray<T>& array, const SequenceRows& rows, HeadShape shape,
                std::string_view what)
      : rows_(rows), packed_(array.layout == HeadLayout::thd), strides_(array.strides) {
    settle(array.layout, shape, array.data.size(), !std::is_const_v<T>, what);
  }

  // Of one sequence, as a batch of its own.
  OperandStrides<int64_t> of(size_t sequence) const {
    const int64_t offset = packed_ ? rows_.start(sequence) * strides_.position
                                   : static_cast<int64_t>(sequence) * strides_.batch;
    return {offset, 0, strides_.head, strides_.position, 1};
  }
  // The sequence's positions, with its padding.
  int64_t room(size_t sequence) const {
    return packed_ ? rows_.start(sequence + 1) - rows_.start(sequence) : rows_.padded();
  }

 private:
  void settle(HeadLayout layout, HeadShape shape, size_t floats, bool written,
              std::string_view what);

  const SequenceRows& rows_;
  bool packed_;
  HeadStrides strides_;
};

}  // namespace ingot
