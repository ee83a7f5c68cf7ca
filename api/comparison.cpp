// The C interface to the levels' promises, and to comparing results.
#include "engine/comparison.h"

#include "api/boundary.h"
#include "api/handles.h"
#include "runtime/error.h"

using namespace ingot;

ingot_status ingot_precision_promise(ingot_precision precision, ingot_promise* promise) {
  return guarded([&] {
    const Promise limits = promise_of(precision_of(precision));
    *required(promise, "promise") = {limits.largest_error, limits.relative_l2,
                                     limits.mean_cosine_distance, limits.worst_cosine_distance,
                                     limits.mean_kl};
  });
}

ingot_status ingot_tensor_compare(const ingot_tensor* found, const ingot_tensor* expected,
                                  const ingot_tolerance* tolerance, ingot_difference* difference) {
  return guarded([&] {
    required(difference, "difference");
    const ingot_tolerance given = or_zeros(tolerance);
    Tolerance limits{given.relative, given.absolute, std::nullopt, given.nan_matches_nan};
    const bool is_valid = given.relative >= 0 && given.absolute >= 0;  // NaN is not
    if (!is_valid) {
      fail("expected tolerances of 0 or more, found {} and {}", given.relative, given.absolute);
    }
    if (given.has_promise) limits.promise = precision_of(given.promise);
    const Difference result = compare(*tensor_of(required(found, "found")),
                                      *tensor_of(required(expected, "expected")), limits);
    *difference = {give_text(result.fault), result.largest_error, result.relative_l2};
  });
}

double ingot_cosine_distance(const float* found, const float* expected, size_t size) {
  return cosine_distance({found, size}, {expected, size});
}

double ingot_kl_divergence(const float* found, const float* expected, size_t size) {
  return kl_divergence({found, size}, {expected, size});
}
