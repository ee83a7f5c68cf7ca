// The host's versions of ops/cuda/kernels/instructions.cuh, from the PTX manual's descriptions.
#pragma once

#include <cstdint>

namespace shim {

float widen(uint16_t half);
uint16_t narrow(float single);

}  // namespace shim

namespace ingot::cuda {

void await_inputs();
inline void let_next_kernel_start() {}
inline void prefetch_to_l2(const void* /*address*/) {}
float fast_exp2(float x);
void* dynamic_shared_memory();
void start_copy(void* shared, const void* global, bool present);
void finish_copies();
void load_matrices(uint32_t (&to)[4], const void* row);
void load_transposed_matrices(uint32_t (&to)[4], const void* row);
void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

}  // namespace ingot::cuda
