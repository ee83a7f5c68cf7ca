// cuBLASLt's product on the host: column-major, with the checks that its manual describes.
#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "ops/element_functions.h"

struct cublasLtContext {};

namespace {

using Layout = cublasLtMatrixLayoutOpaque_t;

cublasStatus_t valid_if(bool condition) {
  return condition ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, size_t bytes) {
  if (bytes == sizeof(T)) std::memcpy(static_cast<void*>(&field), value, bytes);
  return valid_if(bytes == sizeof(T));
}

float element(const void* data, cudaDataType type, size_t at) {
  return type == CUDA_R_16F ? shim::widen(static_cast<const uint16_t*>(data)[at])
                            : static_cast<const float*>(data)[at];
}

std::vector<float> columns_of(const void* data, const Layout& layout, cublasComputeType_t compute) {
  const uint32_t kept = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 0xffffe000 : 0xffffffff;
  std::vector<float> dense;
  dense.reserve(layout.rows * layout.columns);
  for (size_t column = 0; column < layout.columns; ++column) {
    for (size_t row = 0; row < layout.rows; ++row) {
      const float value = element(data, layout.type, column * layout.stride + row);
      const uint32_t rounded = (std::bit_cast<uint32_t>(value) + (~kept + 1) / 2) & kept;
      dense.push_back(std::isnan(value) ? value : std::bit_cast<float>(rounded));
    }
  }
  return dense;
}

ingot::Activation activation_of(uint32_t epilogue) {
  if ((epilogue & CUBLASLT_EPILOGUE_GELU) != 0) return ingot::Activation::gelu_tanh;
  return (epilogue & CUBLASLT_EPILOGUE_RELU) != 0 ? ingot::Activation::relu
                                                  : ingot::Activation::none;
}

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "an invalid call"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDesc_t operation, cublasComputeType_t compute,
                                      cudaDataType scale) {
  *operation = {compute, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT, nullptr};
  return valid_if(scale == CUDA_R_32F);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, size_t bytes) {
  if (which == CUBLASLT_MATMUL_DESC_TRANSA) return assign(operation->transpose_a, value, bytes);
  if (which == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(operation->epilogue, value, bytes);
  return assign(operation->bias, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayout_t layout, cudaDataType type,
                                        uint64_t rows, uint64_t columns, int64_t stride) {
  *layout = {type, rows, columns, stride};
  return valid_if(rows > 0 && columns > 0 && stride >= static_cast<int64_t>(rows));
}

cublasStatus_t cublasLtMatmulPreferenceInit(cublasLtMatmulPreference_t preference) {
  *preference = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t which,
                                                    const void* value, size_t bytes) {
  return which == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
             ? assign(preference->workspace_bytes, value, bytes)
             : assign(preference->reductions, value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  const bool narrow_operands = a->type == CUDA_R_16F;
  if (operation->transpose_a != CUBLAS_OP_T || a->type != b->type || c->type != d->type ||
      (narrow_operands ? operation->compute != CUBLAS_COMPUTE_32F : d->type != CUDA_R_32F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  results->algo = {d->rows, d->columns, preference->workspace_bytes, operation->epilogue};
  *found = 1;
  return valid_if(a->rows == b->rows && a->columns == d->rows && b->columns == d->columns);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t /*c_layout*/, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const bool has_bias = (operation->epilogue & CUBLASLT_EPILOGUE_BIAS) != 0;
  const auto is_aligned = [](const void* address) {
    return address != nullptr && reinterpret_cast<uintptr_t>(address) % 256 == 0;
  };
  if (!std::ranges::all_of(
          std::initializer_list<const void*>{a, b, c, d, workspace, has_bias ? operation->bias : d},
          is_aligned) ||
      algorithm->rows != d_layout->rows || algorithm->columns != d_layout->columns ||
      algorithm->epilogue != operation->epilogue || algorithm->workspace_bytes > workspace_bytes) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  shim::enqueue(
      stream, [=, op = *operation, left = *a_layout, right = *b_layout, result = *d_layout,
               scale = *static_cast<const float*>(alpha), keep = *static_cast<const float*>(beta)] {
        const std::vector<float> x = columns_of(a, left, op.compute),
                                 y = columns_of(b, right, op.compute);
        const size_t depth = left.rows;
        for (size_t column = 0; column < result.columns; ++column) {
          for (size_t row = 0; row < result.rows; ++row) {
            const size_t at = column * result.stride + row;
            const float* weights = x.data() + row * depth;
            float value = scale * std::transform_reduce(weights, weights + depth,
                                                        y.data() + column * depth, 0.0F);
            if (keep != 0) value += keep * element(c, result.type, at);
            if (has_bias) value += element(op.bias, result.type, row);
            value = ingot::activate(activation_of(op.epilogue), value);
            if (result.type == CUDA_R_16F) {
              static_cast<uint16_t*>(d)[at] = shim::narrow(value);
            } else {
              static_cast<float*>(d)[at] = value;
            }
          }
        }
      });
  return CUBLAS_STATUS_SUCCESS;
}
