// Cases for linear layers and for products of computed matrices.
#include <format>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "tests/backend_cases/harness.h"

namespace ingot::cases {
namespace {

// Every part of the epilogue, alone and together.
void add_epilogues(Sketch& g, Value a, Value b) {
  const Value plain = g.add(MatMul{}, {a, b});
  const int64_t columns = b->shape.back().constant_term();
  const Value bias = g.unaligned_constant({columns});
  g.graph.outputs.push_back(plain);
  g.output(MatMul{.scale = 0.5F, .has_bias = true, .has_residual = true},
           {a, b, bias, g.input(plain->shape)});
  for (const Activation activation :
       {Activation::gelu_erf, Activation::gelu_tanh, Activation::silu, Activation::relu}) {
    g.output(MatMul{.has_bias = true, .activation = activation}, {a, b, bias});
  }
  if (columns % 2 != 0) return;
  const Value gated = g.add(MatMul{.activation = Activation::silu, .gated = true}, {a, b});
  g.graph.outputs.push_back(gated);
  g.output(MatMul{2, true, Activation::gelu_tanh, true, true}, {a, b, bias, g.input(gated->shape)});
}

void derived_weights(Sketch& g) {
  const Value x = g.input({1, g.s, 40});
  const Value stored = g.unaligned_constant({70, 40});
  const Value transposed = g.view(stored, {40, 70}, {1, 40});
  const Value joined =
      g.add(Concat{1}, {g.unaligned_constant({40, 33}), transposed, g.weights(40, 5)});
  g.output(MatMul{}, {x, transposed});
  g.output(MatMul{}, {x, joined});
  g.output(MatMul{.gated = true}, {x, joined});
  g.output(MatMul{}, {x, g.view(stored, {40, 9}, {40, 2}, 3)});
  g.output(MatMul{}, {x, g.add(Concat{0}, {g.weights(10, 6), g.weights(30, 6)})});
  g.output(MatMul{}, {x, g.add(Elementwise{Function::negate}, {transposed})});
}

void static_operands(Sketch& g) {
  const Value weights = g.weights(20, 9);
  g.output(MatMul{.has_residual = true}, {g.input({3, 20}), weights, g.constant({3, 9})});
  g.output(MatMul{.has_residual = true}, {g.constant({3, 20}), weights, g.input({3, 9})});
  g.output(MatMul{.has_bias = true}, {g.input({g.s, 20}), weights, g.input({9})});
  g.output(MatMul{}, {g.unaligned_constant({4, 20}), g.input({20, g.s})});
}

void batched(Sketch& g) {
  g.output(MatMul{.scale = 0.25F}, {g.input({2, 3, g.s, 24}), g.input({2, 3, 24, g.t})});
  g.output(MatMul{}, {g.input({2, 1, g.s, g.t}), g.input({3, g.t, 10})});
  g.output(MatMul{}, {g.input({g.t, 1, 5}), g.constant({1, 5, 3})});
  add_epilogues(g, g.input({2, g.s, 17}), g.input({2, 17, 22}));
}

void other_types(Sketch& g) {
  for (const DType type : {DType::f16, DType::f64, DType::i32}) {
    g.output(MatMul{}, {g.input({g.s, 7}, type, {-4, 4}), g.constant({7, 3}, {-4, 4}, type)});
  }
}

}  // namespace

void add_matmul_cases(std::vector<Case>& cases) {
  struct Linear {
    int64_t depth, columns, longest;
  };
  for (const Linear& size :
       {Linear{1, 1, 70}, {0, 4, 70}, {64, 128, 70}, {37, 202, 300}, {2100, 67, 140}}) {
    const auto build = [size](Sketch& g) {
      add_epilogues(g, g.input({1, g.s, size.depth}), g.weights(size.depth, size.columns));
    };
    cases.push_back(
        graph_case(std::format("linear_{}x{}", size.depth, size.columns), build, size.longest));
  }
  cases.insert(cases.end(), {graph_case("linear_derived_weights", derived_weights),
                             graph_case("matmul_static_operands", static_operands),
                             graph_case("matmul_batched", batched, 150),
                             graph_case("matmul_other_types", other_types)});
}

}  // namespace ingot::cases
