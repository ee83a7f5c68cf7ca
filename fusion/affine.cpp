// Adds, scales and bounds affine forms.
#include "fusion/affine.h"

#include "fusion/known_values.h"

namespace ingot {

std::optional<View> affine_form_over(Value value, const Shape& shape) {
  auto form = affine_form(value);
  if (!form) return std::nullopt;
  form->axes.insert(form->axes.begin(), shape.size() - form->axes.size(), Axis{});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (form->axes[i].empty() && shape[i] != 1) form->axes[i] = {{shape[i], 0}};
  }
  return form;
}

View scaled(View form, const Dim& factor) {
  if (factor == 0) return View::strided(form.shape(), Shape(form.axes.size(), 0));
  form.offset = form.offset * factor;
  for (Axis& axis : form.axes) {
    for (Factor& digit : axis) digit.stride = digit.stride * factor;
  }
  return form;
}

std::optional<View> sum_of(const View& a, const View& b) {
  View sum{a.offset + b.offset, a.axes};
  for (size_t i = 0; i < sum.axes.size(); ++i) {
    Axis& axis = sum.axes[i];
    const Axis& other = b.axes[i];
    if (is_broadcast(other)) continue;
    if (is_broadcast(axis)) {
      axis = other;
    } else if (axis.size() == 1 && other.size() == 1) {
      axis[0].stride = axis[0].stride + other[0].stride;
    } else {
      return std::nullopt;
    }
  }
  return sum;
}

std::optional<Bounds> bounds_of(const View& form, const Facts& facts) {
  Bounds bounds{form.offset, form.offset};
  for (const Factor& factor : form.flattened()) {
    const bool rises = facts.provably_at_least(factor.stride, 0);
    if (!rises && !facts.provably_at_least(0, factor.stride)) return std::nullopt;
    Dim& end = rises ? bounds.high : bounds.low;
    end = end + factor.stride * (factor.extent - 1);
  }
  return bounds;
}

}  // namespace ingot
