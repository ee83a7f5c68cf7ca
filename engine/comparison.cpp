// Finds the elements outside a tolerance, and the worst of them.
#include "engine/comparison.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

namespace ingot {
namespace {

std::string position(int64_t index, std::vector<int64_t> shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    index /= std::exchange(*size, index % *size);
  }
  return to_string(shape);
}

template <class T>
std::string integer_fault(const Tensor& found, const Tensor& expected) {
  const int64_t count = found.count();
  int64_t wrong = 0, first = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (found.get<T>(i) != expected.get<T>(i) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return "";
  return std::format("{} of {} values differ; at {}, expected {}, found {}", wrong, count,
                     position(first, found.shape), expected.get<T>(first), found.get<T>(first));
}

// Infinite where a value that is not finite is not matched.
double error_of(double found, double expected, bool nan_matches_nan) {
  if (found == expected || (nan_matches_nan && std::isnan(found) && std::isnan(expected))) return 0;
  return std::isfinite(found) && std::isfinite(expected) ? std::abs(found - expected) : INFINITY;
}

double finite_size(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

Difference compare_numbers(const Tensor& found, const Tensor& expected,
                           const Tolerance& tolerance) {
  const int64_t count = found.count();
  const Promise promise = tolerance.promise ? promise_of(*tolerance.promise) : Promise{};
  double worst_error = 0, largest_error = 0, largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    largest = std::max(largest, finite_size(expected.get<double>(i)));
  }
  int64_t wrong = 0, worst = 0;
  long double error_squares = 0, squares = 0;  // a double's square may not fit in one
  for (int64_t i = 0; i < count; ++i) {
    const auto reference = expected.get<double>(i);
    const double size = finite_size(reference);
    const double error = error_of(found.get<double>(i), reference, tolerance.nan_matches_nan);
    largest_error = std::max(largest_error, error);
    squares += static_cast<long double>(size) * size;
    error_squares += static_cast<long double>(error) * error;
    const double allowed =
        std::max(promise.largest_error * largest, tolerance.absolute + tolerance.relative * size);
    if (error <= allowed && std::isfinite(error)) continue;
    ++wrong;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (largest_error == 0) return {};
  Difference result{"", largest_error / largest,
                    static_cast<double>(std::sqrt(error_squares / squares))};
  if (wrong == 0 || (promise.relative_l2 > 0 && result.relative_l2 <= promise.relative_l2))
    return result;
  result.fault = std::format(
      "{} of {} values differ; worst at {}: expected {:.8g}, found {:.8g}, error {:.3g}", wrong,
      count, position(worst, found.shape), expected.get<double>(worst), found.get<double>(worst),
      worst_error);
  return result;
}

double log_of_total(std::span<const float> logits) {
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return largest + std::log(total);
}

}  // namespace

Promise promise_of(Precision level) {
  constexpr double kExactError = 1e-4;
  if (level == Precision::exact) return {kExactError, 0, 0, 0, 0};
  if (level == Precision::high) return {kExactError, 0.005, 1e-5, 1e-4, 2e-4};
  return {kExactError, 0.08, 1e-3, 5e-3, 5e-3};
}

Difference compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  if (found.type != expected.type || found.shape != expected.shape) {
    return {std::format("expected {} {}, found {} {}", name_of(expected.type),
                        to_string(expected.shape), name_of(found.type), to_string(found.shape)),
            INFINITY, INFINITY};
  }
  Difference result = compare_numbers(found, expected, tolerance);
  if (is_float(found.type)) return result;
  result.fault = found.type == DType::u64 ? integer_fault<uint64_t>(found, expected)
                                          : integer_fault<int64_t>(found, expected);
  return result;
}

double cosine_distance(std::span<const float> found, std::span<const float> expected) {
  if (std::ranges::equal(found, expected)) return 0;
  double product = 0, found_squares = 0, expected_squares = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    product += double{found[i]} * expected[i];
    found_squares += double{found[i]} * found[i];
    expected_squares += double{expected[i]} * expected[i];
  }
  return 1 - product / std::sqrt(found_squares * expected_squares);
}

double kl_divergence(std::span<const float> found, std::span<const float> expected) {
  if (std::ranges::equal(found, expected)) return 0;
  const double found_total = log_of_total(found);
  const double expected_total = log_of_total(expected);
  double sum = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i] == -INFINITY) continue;
    const double log_share = expected[i] - expected_total;
    sum += std::exp(log_share) * (log_share - (found[i] - found_total));
  }
  return sum;
}

}  // namespace ingot
