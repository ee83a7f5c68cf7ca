// Arithmetic on affine functions of coordinates, each held as the view whose positions it gives.
#pragma once

#include <optional>

#include "runtime/graph.h"
#include "runtime/view.h"

namespace ingot {

// affine_form of the value, broadcast to `shape`.
std::optional<View> affine_form_over(Value value, const Shape& shape);

View scaled(View form, const Dim& factor);
// Of two forms of one shape. Fails to exist if they split an axis differently.
std::optional<View> sum_of(const View& a, const View& b);

struct Bounds {
  Dim low, high;  // inclusive; they mean nothing if the form has no elements
};
std::optional<Bounds> bounds_of(const View& form, const Facts& facts);

}  // namespace ingot
