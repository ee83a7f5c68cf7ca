// Maps from a tensor's coordinates to positions in a dense source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/dim.h"
#include "runtime/facts.h"

namespace ingot {

struct Factor {
  Dim extent, stride;
  bool operator==(const Factor&) const = default;
};

// An axis is a mixed-radix number whose digits are its factors, outermost first.
// No factor has extent 1, and neighbours that could be one factor are one.
using Axis = std::vector<Factor>;

Dim extent_of(const Axis& axis);
bool is_broadcast(const Axis& axis);  // every stride is zero
// The stride of an axis that has at most one factor.
std::optional<Dim> stride_of(const Axis& axis);

struct View {
  Dim offset;
  std::vector<Axis> axes;

  static View strided(const Shape& shape, const Shape& strides, Dim offset = 0);
  static View dense(const Shape& shape);
  // NumPy's broadcasting. Each size in `from` is 1 or the same as in `to`.
  static View broadcast(const Shape& from, const Shape& to);

  Shape shape() const;
  Axis flattened() const;  // all the factors as one axis
  // Reads consecutive elements, from `offset` on.
  bool is_contiguous() const;
  // The same, with each broadcast axis cut to one element.
  View without_broadcast() const;

  std::vector<Dim> dims() const;
  std::string to_string() const;
  // The source position of each element in row-major order, for reference evaluations.
  template <class Visit>
  void for_each_position(Bindings bindings, const Visit& visit) const;

  bool operator==(const View&) const = default;
};

// `outer` reads the dense result of `inner`. Returns one view of inner's source, where that can be
// proved to exist.
std::optional<View> compose(const View& outer, const View& inner, const Facts& facts);

// Walks through strided positions in row-major order.
class Odometer {
 public:
  Odometer(const View& view, Bindings bindings);
  int64_t count() const { return count_; }
  int64_t position() const { return position_; }
  void advance() {
    for (auto digit = digits_.rbegin(); digit != digits_.rend(); ++digit) {
      position_ += digit->stride;
      if (++digit->index < digit->extent) return;
      position_ -= digit->stride * digit->extent;
      digit->index = 0;
    }
  }

 private:
  struct Digit {
    int64_t extent, stride, index;
  };
  std::vector<Digit> digits_;
  int64_t position_, count_ = 1;
};

template <class Visit>
void View::for_each_position(Bindings bindings, const Visit& visit) const {
  Odometer odometer(*this, bindings);
  for (int64_t index = 0; index < odometer.count(); ++index, odometer.advance()) {
    visit(index, odometer.position());
  }
}

}  // namespace ingot
