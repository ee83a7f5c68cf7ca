// Walks through several strided operands together, in runs, without allocating.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/kernel.h"
#include "runtime/view.h"

namespace ingot::cpu {

class StridedLoop {
 public:
  static constexpr size_t kMaxOperands = 4;
  using Positions = std::array<int64_t, kMaxOperands>;

  // Consecutive elements of the loop. Each operand has a first position, and a step.
  struct Run {
    int64_t index, length;
    Positions at, step;
  };

  explicit StridedLoop(const View& view);
  // Each of the shapes, broadcast to `to`.
  StridedLoop(std::span<const Shape> shapes, const Shape& to);

  template <class Visit>
  void for_each_run(Bindings bindings, Interval elements, const Visit& visit) const;

 private:
  struct Level {
    Dim extent;
    std::array<Dim, kMaxOperands> strides;
  };
  struct Digit {
    int64_t extent, index;
    Positions strides;
  };
  // Every digit but a lone one has an extent of 2 or more, and kMaxElements bounds their product.
  using Digits = std::array<Digit, 40>;

  // Innermost first, with neighbours merged. Returns how many there are.
  size_t bind(Bindings bindings, Digits& digits) const;

  std::vector<Level> levels_;  // innermost first
  Dim offset_;                 // of the first operand
};

template <class Visit>
void StridedLoop::for_each_run(Bindings bindings, Interval elements, const Visit& visit) const {
  if (elements.size() <= 0) return;
  Digits storage;
  const std::span digits(storage.data(), bind(bindings, storage));
  Run run{.index = elements.begin, .at = {offset_.evaluate(bindings)}, .step = digits[0].strides};
  const auto move = [&](Digit& digit, int64_t by) {
    digit.index += by;
    for (size_t k = 0; k < kMaxOperands; ++k) run.at[k] += by * digit.strides[k];
  };
  for (int64_t rest = elements.begin; Digit& digit : digits) {
    move(digit, rest % digit.extent);
    rest /= digit.extent;
  }
  for (; run.index < elements.end; run.index += run.length) {
    run.length = std::min(digits[0].extent - digits[0].index, elements.end - run.index);
    visit(run);
    move(digits[0], -digits[0].index);
    for (Digit& digit : digits.subspan(1)) {
      move(digit, 1);
      if (digit.index < digit.extent) break;
      move(digit, -digit.extent);
    }
  }
}

}  // namespace ingot::cpu
