// Builds a strided loop's levels, and merges them once their sizes are known.
#include "ops/cpu/strided_loop.h"

#include <ranges>

namespace ingot::cpu {

StridedLoop::StridedLoop(const View& view) : offset_(view.offset) {
  const Axis factors = view.flattened();
  for (const Factor& factor : std::views::reverse(factors)) {
    levels_.push_back({factor.extent, {factor.stride}});
  }
}

StridedLoop::StridedLoop(std::span<const Shape> shapes, const Shape& to) {
  for (const Dim& extent : std::views::reverse(to)) levels_.push_back({extent});
  for (size_t k = 0; k < shapes.size(); ++k) {
    Dim stride = 1;
    for (size_t level = 0; const Dim& size : std::views::reverse(shapes[k])) {
      levels_[level++].strides[k] = size == 1 ? 0 : stride;
      stride = stride * size;
    }
  }
}

size_t StridedLoop::bind(Bindings bindings, Digits& digits) const {
  size_t count = 0;
  digits[0] = {.extent = 1};
  for (const Level& level : levels_) {
    Digit digit{.extent = level.extent.evaluate(bindings)};
    if (digit.extent == 1) continue;
    bool continues = count > 0;
    for (size_t k = 0; k < kMaxOperands; ++k) {
      digit.strides[k] = level.strides[k].evaluate(bindings);
      continues =
          continues && digit.strides[k] == digits[count - 1].strides[k] * digits[count - 1].extent;
    }
    if (continues) {
      digits[count - 1].extent *= digit.extent;
    } else {
      digits[count++] = digit;
    }
  }
  return std::max<size_t>(count, 1);
}

}  // namespace ingot::cpu
