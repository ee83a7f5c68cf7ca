// Compares a tensor with its reference.
#pragma once

#include <optional>
#include <string>

#include <ingot/ingot.h>

namespace run_model {

// The defaults are those of ONNX's own tests.
struct Tolerance {
  double relative = 1e-3, absolute = 1e-7;
  // A tensor also passes within this level's promise.
  std::optional<ingot::Precision> promise;
};

// Says what is wrong, if anything. Integers and booleans must be equal, and NaN matches only NaN.
std::optional<std::string> find_difference(const ingot::Tensor& actual,
                                           const ingot::Tensor& expected,
                                           const Tolerance& tolerance);

}  // namespace run_model
