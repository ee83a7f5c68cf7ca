// Linear layers on cuBLASLt.
#pragma once

#include <compare>
#include <memory>

#include "ops/cuda/nvidia/device.h"
#include "ops/element_functions.h"
#include "runtime/tensor.h"

namespace ingot::cuda {

// How the operands are multiplied. Sums are always f32.
enum class Arithmetic : uint8_t { f32, tf32, f16 };

// result[rows, outputs] = activation(scale * input[rows, depth] weights[outputs, depth]^T
//                                    + bias + residual)
// All are dense, and aligned to 256 bytes. The bias and the residual have the result's type.
struct Gemm {
  struct Form {
    int64_t rows, depth, outputs;
    Arithmetic arithmetic;
    DType result_type = DType::f32;
    Activation activation;  // none, relu or gelu_tanh
    bool has_bias, has_residual;
    auto operator<=>(const Form&) const = default;
  };

  Form form;
  float scale;
  const void *input, *weights, *bias, *residual;
  void* result;
};

// For one stream.
class Blas {
 public:
  Blas();
  ~Blas();
  void multiply(const Stream& stream, const Gemm& gemm);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::cuda
