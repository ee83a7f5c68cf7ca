// What each precision level promises, and how far results are from their references.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/backend.h"

namespace ingot {

// Limits on the error against f32. A result within `largest_error` keeps every level's promise.
struct Promise {
  double largest_error;  // as a share of the largest value
  double relative_l2;
  double mean_cosine_distance, worst_cosine_distance;  // of embeddings
  double mean_kl;                                      // of language models and classifiers
};
Promise promise_of(Precision level);

// A float tensor passes if each error is within absolute + relative * the expected size, or else
// within the promise.
struct Tolerance {
  double relative = 0, absolute = 0;
  std::optional<Precision> promise;
  bool nan_matches_nan = false;
};

struct Difference {
  std::string fault;  // empty if it passes
  // As in Promise. Infinite if the types or shapes differ, or a value that is not finite does.
  double largest_error, relative_l2;
};
// Integers and booleans must be equal.
Difference compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance);

// These take rows of one size.
double cosine_distance(std::span<const float> found, std::span<const float> expected);
// From the expected logits' distribution.
double kl_divergence(std::span<const float> found, std::span<const float> expected);

}  // namespace ingot
