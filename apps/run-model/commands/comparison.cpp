// Finds the elements outside a tolerance, and the worst of them.
#include "commands/comparison.h"

#include <cmath>
#include <span>

#include "io/console.h"

namespace run_model {
namespace {

using ingot::Precision, ingot::Shape, ingot::Tensor, ingot::Type;

// What each level promises of any output: a share of the largest value, or of the L2 norm.
constexpr double kExactError = 1e-4, kHighError = 0.005, kFastError = 0.08;

template <class T>
struct Elements {
  explicit Elements(const Tensor& tensor)
      : wide(tensor.convert(ingot::type_of<T>())), values(wide.data<T>(), wide.count()) {}
  Tensor wide;
  std::span<const T> values;
};

std::string position(size_t index, Shape shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    index /= std::exchange(*size, static_cast<int64_t>(index % *size));
  }
  return to_string(shape);
}

template <class T>
std::optional<std::string> compare_integers(const Tensor& actual, const Tensor& expected) {
  const Elements<T> ours(actual), theirs(expected);
  size_t wrong = 0, first = 0;
  for (size_t i = 0; i < ours.values.size(); ++i) {
    if (ours.values[i] != theirs.values[i] && wrong++ == 0) first = i;
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} values differ; at {}, expected {}, found {}", wrong,
                     ours.values.size(), position(first, actual.shape()), theirs.values[first],
                     ours.values[first]);
}

// Infinite where a value that is not finite is not matched.
double error_of(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? std::abs(actual - expected) : INFINITY;
}

std::optional<std::string> compare_floats(const Tensor& actual, const Tensor& expected,
                                          const Tolerance& tolerance) {
  const Elements<double> ours(actual), theirs(expected);
  size_t wrong = 0, worst = 0;
  double worst_error = 0, largest = 0, error_norm = 0, norm = 0;
  for (size_t i = 0; i < ours.values.size(); ++i) {
    const double size = std::isfinite(theirs.values[i]) ? std::abs(theirs.values[i]) : 0;
    const double error = error_of(ours.values[i], theirs.values[i]);
    largest = std::max(largest, size);
    norm = std::hypot(norm, size);
    error_norm = std::hypot(error_norm, error);
    if (error <= tolerance.absolute + tolerance.relative * size) continue;
    ++wrong;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  const auto level = tolerance.promise;
  if (wrong == 0 || (level && worst_error <= kExactError * largest) ||
      (level == Precision::high && error_norm <= kHighError * norm) ||
      (level == Precision::fast && error_norm <= kFastError * norm)) {
    return std::nullopt;
  }
  return fmt::format(
      "{} of {} values differ; worst at {}: expected {:.8g}, found {:.8g}, error {:.3g}", wrong,
      ours.values.size(), position(worst, actual.shape()), theirs.values[worst], ours.values[worst],
      worst_error);
}

}  // namespace

std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected,
                                           const Tolerance& tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return fmt::format("expected {} {}, found {} {}", name_of(expected.type()),
                       to_string(expected.shape()), name_of(actual.type()),
                       to_string(actual.shape()));
  }
  if (is_float(actual.type())) return compare_floats(actual, expected, tolerance);
  if (actual.type() == Type::uint64) return compare_integers<uint64_t>(actual, expected);
  return compare_integers<int64_t>(actual, expected);
}

}  // namespace run_model
