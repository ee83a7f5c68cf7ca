// Runs graphs on seeded inputs through the reference evaluation.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/reference.h"

namespace ingot {

// Floats lie in [-2, 2], and anything else is 0 or 1.
inline Tensor random_tensor(DType type, std::vector<int64_t> shape, int seed) {
  std::mt19937 random(seed);
  const Tensor tensor = Tensor::zeros(type, std::move(shape));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto draw = static_cast<double>(random() % 4001);
    tensor.set(i, is_float(type) ? draw / 1000 - 2 : static_cast<double>(draw > 1000));
  }
  return tensor;
}

inline Tensor run(const Graph& graph, const std::vector<int64_t>& bindings) {
  std::vector<Tensor> inputs;
  for (const Value input : graph.inputs()) {
    inputs.push_back(random_tensor(input->type, evaluate(input->shape, bindings),
                                   static_cast<int>(inputs.size())));
  }
  return evaluate_reference(graph, inputs, bindings)[0];
}

inline void expect_close(const Tensor& found, const Tensor& expected) {
  ASSERT_EQ(found.shape, expected.shape);
  for (int64_t i = 0; i < expected.count(); ++i) {
    const auto value = expected.get<double>(i);
    ASSERT_NEAR(found.get<double>(i), value, 1e-5 * std::max(1.0, std::abs(value))) << "at " << i;
  }
}

template <class Definition>
Values nodes_of(const Graph& graph) {
  Values found = graph.nodes();
  std::erase_if(found, [](Value node) { return node->as<Definition>() == nullptr; });
  return found;
}

}  // namespace ingot
