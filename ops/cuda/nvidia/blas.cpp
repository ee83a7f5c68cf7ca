// Every call to cuBLASLt. It is column-major, so it computes the transpose: weights x input^T.
#include "ops/cuda/nvidia/blas.h"

#include <cublasLt.h>

#include <map>

#include "runtime/error.h"

namespace ingot::cuda {
namespace {

constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;  // what NVIDIA advises from sm_90 on

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuBLASLt failed while {}: {}", doing, cublasLtGetStatusString(status));
}

cublasLtEpilogue_t epilogue_of(const Gemm::Form& form) {
  if (form.activation == Activation::relu) {
    return form.has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  }
  if (form.activation == Activation::gelu_tanh) {
    return form.has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  }
  return form.has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

// These live on the stack, so a product allocates nothing.
struct Descriptors {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t weights, input, result;

  explicit Descriptors(const Gemm& gemm) {
    const Gemm::Form& form = gemm.form;
    const auto described = [](cublasStatus_t status) { check(status, "describing a product"); };
    const auto set = [&]<class T>(cublasLtMatmulDescAttributes_t attribute, T value) {
      described(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof(T)));
    };
    described(cublasLtMatmulDescInit(
        &operation,
        form.arithmetic == Arithmetic::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
        CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<uint32_t>(epilogue_of(form)));
    if (form.has_bias)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, reinterpret_cast<uintptr_t>(gemm.bias));
    const cudaDataType operand_type = form.arithmetic == Arithmetic::f16 ? CUDA_R_16F : CUDA_R_32F;
    const cudaDataType result_type = form.result_type == DType::f16 ? CUDA_R_16F : CUDA_R_32F;
    described(
        cublasLtMatrixLayoutInit(&weights, operand_type, form.depth, form.outputs, form.depth));
    described(cublasLtMatrixLayoutInit(&input, operand_type, form.depth, form.rows, form.depth));
    described(
        cublasLtMatrixLayoutInit(&result, result_type, form.outputs, form.rows, form.outputs));
  }
};

cublasLtMatmulAlgo_t choose_algorithm(cublasLtHandle_t handle, Descriptors& product) {
  const auto chosen = [](cublasStatus_t status) { check(status, "choosing an algorithm"); };
  // A split depth must not be summed in f16.
  const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceOpaque_t preference;
  chosen(cublasLtMatmulPreferenceInit(&preference));
  chosen(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                              &kWorkspaceBytes, sizeof kWorkspaceBytes));
  chosen(cublasLtMatmulPreferenceSetAttribute(
      &preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  chosen(cublasLtMatmulAlgoGetHeuristic(handle, &product.operation, &product.weights,
                                        &product.input, &product.result, &product.result,
                                        &preference, 1, &best, &found));
  if (found == 0) chosen(CUBLAS_STATUS_NOT_SUPPORTED);
  return best.algo;
}

// Shared, and never destroyed: that waits for the whole device, which would break a graph that
// another thread is recording.
cublasLtHandle_t shared_handle() {
  static cublasLtHandle_t handle = [] {
    cublasLtHandle_t created = nullptr;
    check(cublasLtCreate(&created), "starting");
    return created;
  }();
  return handle;
}

}  // namespace

struct Blas::State {
  Memory workspace{Memory::Kind::device, kWorkspaceBytes};
  cublasLtHandle_t handle = shared_handle();
  std::map<Gemm::Form, cublasLtMatmulAlgo_t> algorithms;  // few, as row counts are bucketed
};

Blas::Blas() : state_(std::make_unique<State>()) {}

Blas::~Blas() = default;

void Blas::multiply(const Stream& stream, const Gemm& gemm) {
  Descriptors product(gemm);
  auto known = state_->algorithms.find(gemm.form);
  if (known == state_->algorithms.end()) {
    known = state_->algorithms.emplace(gemm.form, choose_algorithm(state_->handle, product)).first;
  }
  const float beta = gemm.form.has_residual ? 1 : 0;
  check(cublasLtMatmul(state_->handle, &product.operation, &gemm.scale, gemm.weights,
                       &product.weights, gemm.input, &product.input, &beta,
                       gemm.form.has_residual ? gemm.residual : gemm.result, &product.result,
                       gemm.result, &product.result, &known->second, state_->workspace.data(),
                       kWorkspaceBytes, stream.handle()),
        "multiplying");
}

}  // namespace ingot::cuda
