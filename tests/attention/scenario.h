// One call's operands: laid out in memory for the library, and given plainly to the oracle.
#pragma once

#include "tests/attention/oracle.h"

namespace attention_tests {

// How one side's sequences are stored.
struct Side {
  std::vector<int64_t> lengths, offsets;
  int64_t padded = 0;
  ingot::Lengths view() const { return {padded, lengths, offsets}; }
};

struct Storage {
  ingot::Layout layout = ingot::Layout::bshd;
  int64_t gap = 0;  // unused floats after each head; without any, the strides are left at zero
};

// Whatever is no element of a sequence holds NaN.
class StoredHeads {
 public:
  StoredHeads(Side side, Storage storage, int64_t heads, int64_t size);

  void write(size_t sequence, const Heads& heads);
  Heads read(size_t sequence, int64_t first, int64_t count) const;
  int64_t room(size_t sequence) const;
  template <class T>
  ingot::StridedHeads<T> view() {
    return {floats, storage_.layout, storage_.gap > 0 ? strides_ : ingot_strides{}};
  }

  std::vector<float> floats;

 private:
  int64_t at(size_t sequence, int64_t position, int64_t head) const;

  Side side_;
  Storage storage_;
  int64_t heads_, size_;
  ingot_strides strides_{};
};

template <class T>
struct ScoreTable {
  std::array<int64_t, 4> shape{};
  std::vector<T> values = std::vector<T>(shape[0] * shape[1] * shape[2] * shape[3]);

  size_t index(const std::array<int64_t, 4>& place) const {
    size_t at = 0;
    for (size_t axis = 0; axis < 4; ++axis)
      at = at * shape[axis] + (shape[axis] == 1 ? 0 : place[axis]);
    return at;
  }
  ingot::PerScore<T> view() const { return {values, shape}; }
};

struct Scenario {
  // Random Q, K and V for each pair of a count of queries and a count of keys.
  Scenario(Dice& dice, ingot::AttentionOptions given,
           const std::vector<std::pair<int64_t, int64_t>>& lengths);
  static Scenario random(Dice& dice, int64_t most_queries);

  // All the sequences' rows in turn. `found` also checks the padding, and what lies between heads.
  Outcome expected() const;
  Outcome found(ingot::Precision level, const std::string& backend);

  ingot::AttentionOptions options;
  std::vector<Operands> sequences;
  Side queries, keys;
  Storage query, key, value, result;
  ScoreTable<float> bias;
  ScoreTable<uint8_t> mask;
  ingot::Group group;
  std::string_view arithmetic;  // the narrowest of any sequence, in the latest `found`
};

void expect_promise_kept(const Outcome& found, const Outcome& expected, ingot::Precision level);

Side random_side(Dice& dice, const std::vector<int64_t>& lengths);
Storage random_storage(Dice& dice);

}  // namespace attention_tests
