// Rebuilds a mask as an expression of the coordinates [batch, head, query, key].
#pragma once

#include <optional>
#include <vector>

#include "fusion/trace.h"

namespace ingot {

// Tests of the form `key - query <= limit` cut the scores into diagonal regions, numbered upwards.
// Reading a mask for only some regions settles those tests, and what depends on them folds away.
class MaskReader {
 public:
  struct Regions {
    size_t first, last;
  };

  explicit MaskReader(Builder& builder) : builder_(builder) {}

  // Finds the tests. Call it on every part of the mask before `read`.
  void survey(const Trace& trace);
  // In rising order. Region i ends at limit i.
  const std::vector<Dim>& limits() const { return limits_; }
  // A value of rank 4 that is 1 wide wherever the trace's elements do not vary.
  Value read(const Trace& trace, Regions regions);

 private:
  struct Test {
    Dim limit;
    double within, beyond;  // the trace's value on each side
  };
  static constexpr size_t kMaxTests = 4;

  std::optional<Test> as_test(const Trace& trace) const;
  std::optional<std::vector<Trace>> operands(const Trace& trace, int& budget) const;
  void survey(const Trace& trace, int& budget);
  Value read(const Trace& trace, Regions regions, int& budget);

  Builder& builder_;
  std::vector<Dim> limits_;
};

}  // namespace ingot
