// What each precision level promises, and how far results are from their references.
#pragma once

#include "ingot/cpp/model.h"

namespace ingot {
inline namespace v1 {

using Promise = ingot_promise;

inline Promise promise_of(Precision level) {
  Promise promise{};
  detail::check(ingot_precision_promise(static_cast<ingot_precision>(level), &promise));
  return promise;
}

// A float tensor passes if each error is within absolute + relative * the expected size, or else
// within what the level promises of any output. The default asks for equal values.
struct Tolerance {
  double relative = 0, absolute = 0;
  std::optional<Precision> promise;
  bool nan_matches_nan = false;
};

struct Difference {
  std::optional<std::string> fault;   // if it does not pass: the worst element and its error
  double largest_error, relative_l2;  // as in Promise
};

// Types, shapes, integers and booleans must be equal.
inline Difference compare(const Tensor& found, const Tensor& expected,
                          const Tolerance& tolerance = {}) {
  const ingot_tolerance raw{
      tolerance.relative, tolerance.absolute, tolerance.promise.has_value(),
      static_cast<ingot_precision>(tolerance.promise.value_or(Precision::exact)),
      tolerance.nan_matches_nan};
  ingot_difference difference{};
  detail::check(ingot_tensor_compare(found.handle(), expected.handle(), &raw, &difference));
  detail::OwnedText fault;
  static_cast<ingot_text&>(fault) = difference.fault;
  return {fault.size > 0 ? std::optional(fault.str()) : std::nullopt, difference.largest_error,
          difference.relative_l2};
}

// 1 - cosine.
inline double cosine_distance(const float* found, const float* expected, size_t size) {
  return ingot_cosine_distance(found, expected, size);
}
// Takes two rows of logits.
inline double kl_divergence(const float* found, const float* expected, size_t size) {
  return ingot_kl_divergence(found, expected, size);
}

}  // namespace v1
}  // namespace ingot
