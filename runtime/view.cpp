// The algebra of views.
#include "runtime/view.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot {
namespace {

// Adds an innermost factor, keeping the axis in normal form.
void append(Axis& axis, const Factor& factor) {
  if (factor.extent == 1) return;
  if (!axis.empty() && axis.back().stride == factor.extent * factor.stride) {
    axis.back() = {axis.back().extent * factor.extent, factor.stride};
  } else {
    axis.push_back(factor);
  }
}

// Rewrites moves in a dense tensor as moves of the digits that number its elements. This is valid
// only if no digit ever carries into the next, so it tracks how far each can get.
class DigitMoves {
 public:
  DigitMoves(Axis digits, const Facts& facts)
      : digits_(std::move(digits)), reach_(digits_.size()), facts_(facts) {
    Shape extents;
    for (const Factor& digit : digits_) extents.push_back(digit.extent);
    places_ = dense_strides(extents);
  }

  // The move in the source for a move of `distance`, made up to `times` times.
  std::optional<Dim> move(Dim distance, const Dim& times) {
    Dim in_source;
    for (size_t i = 0; i < digits_.size(); ++i) {
      auto [steps, rest] = distance.divide(places_[i]);
      if (i > 0 && !facts_.provably_at_least(steps, 0)) return std::nullopt;
      reach_[i] = reach_[i] + steps * times;
      in_source = in_source + steps * digits_[i].stride;
      distance = std::move(rest);
    }
    if (distance != 0) return std::nullopt;
    return in_source;
  }

  // Splits a factor that runs through several digits into one for each, innermost first.
  Axis split(Factor factor) const {
    Axis parts;
    for (size_t i = digits_.size() - 1; i > 0; --i) {
      const auto inside = places_[i - 1].divide_exactly(factor.stride);
      if (!inside || *inside == 1 || !factor.stride.divide_exactly(places_[i])) continue;
      const auto outside = factor.extent.divide_exactly(*inside);
      if (!outside) break;
      parts.push_back({*inside, factor.stride});
      factor = {*outside, places_[i - 1]};
    }
    parts.push_back(factor);
    return parts;
  }

  // The first digit needs no check: the moves stay inside the tensor.
  bool never_carries() const {
    for (size_t i = 1; i < digits_.size(); ++i) {
      if (reach_[i] != 0 && !facts_.provably_at_least(digits_[i].extent - 1, reach_[i])) {
        return false;
      }
    }
    return true;
  }

 private:
  Axis digits_;
  Shape places_, reach_;
  const Facts& facts_;
};

}  // namespace

Dim extent_of(const Axis& axis) {
  Dim extent = 1;
  for (const Factor& factor : axis) extent = extent * factor.extent;
  return extent;
}

bool is_broadcast(const Axis& axis) {
  return std::ranges::all_of(axis, [](const Factor& factor) { return factor.stride == 0; });
}

std::optional<Dim> stride_of(const Axis& axis) {
  if (axis.size() > 1) return std::nullopt;
  return axis.empty() ? Dim(0) : axis[0].stride;
}

View View::strided(const Shape& shape, const Shape& strides, Dim offset) {
  View view{std::move(offset), std::vector<Axis>(shape.size())};
  for (size_t i = 0; i < shape.size(); ++i) append(view.axes[i], {shape[i], strides[i]});
  return view;
}

View View::dense(const Shape& shape) { return strided(shape, dense_strides(shape)); }

View View::broadcast(const Shape& from, const Shape& to) {
  Shape strides = dense_strides(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strided(to, strides);
}

Shape View::shape() const {
  Shape extents;
  extents.reserve(axes.size());
  for (const Axis& axis : axes) extents.push_back(extent_of(axis));
  return extents;
}

Axis View::flattened() const {
  Axis all;
  for (const Axis& axis : axes) {
    for (const Factor& factor : axis) append(all, factor);
  }
  return all;
}

bool View::is_contiguous() const {
  const Axis all = flattened();
  return all.empty() || stride_of(all) == Dim(1);
}

View View::without_broadcast() const {
  View view = *this;
  for (Axis& axis : view.axes) {
    if (is_broadcast(axis)) axis.clear();
  }
  return view;
}

std::vector<Dim> View::dims() const {
  std::vector<Dim> all{offset};
  for (const Axis& axis : axes) {
    for (const Factor& factor : axis) all.insert(all.end(), {factor.extent, factor.stride});
  }
  return all;
}

std::string View::to_string() const {
  std::string text = offset.to_string() + " +";
  for (const Axis& axis : axes) {
    text += " [";
    for (const Factor& factor : axis) {
      text += "(" + factor.extent.to_string() + " by " + factor.stride.to_string() + ")";
    }
    text += "]";
  }
  return text;
}

std::optional<View> compose(const View& outer, const View& inner, const Facts& facts) {
  Axis digits = inner.flattened();
  if (digits.empty()) digits.push_back({1, 0});
  DigitMoves moves(std::move(digits), facts);
  const auto offset = moves.move(outer.offset, 1);
  if (!offset) return std::nullopt;
  View result{inner.offset + *offset, {}};
  for (const Axis& axis : outer.axes) {
    Axis& mapped = result.axes.emplace_back();
    for (const Factor& factor : axis) {
      const Axis parts = moves.split(factor);
      for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
        const auto stride = moves.move(part->stride, part->extent - 1);
        if (!stride) return std::nullopt;
        append(mapped, {part->extent, *stride});
      }
    }
  }
  if (!moves.never_carries()) return std::nullopt;
  return result;
}

Odometer::Odometer(const View& view, Bindings bindings)
    : position_(view.offset.evaluate(bindings)) {
  for (const Factor& factor : view.flattened()) {
    digits_.push_back({factor.extent.evaluate(bindings), factor.stride.evaluate(bindings), 0});
    count_ *= digits_.back().extent;
  }
}

}  // namespace ingot
