// The ways to run an attention on the CPU, and the choice between them.
#pragma once

#include <string_view>

#include "ops/attention_problem.h"
#include "ops/cpu/arithmetic.h"

namespace ingot::cpu {

// In f32 and i16, `tiled` and `split_keys` give the same bits.
enum class AttentionBackend : uint8_t { reference, tiled, split_keys };

// All that decides how a problem is run.
struct AttentionSetting {
  Precision precision;
  bool cached;
  int threads;
  int64_t problems = 1;  // that the threads share
};

// The (query, head) pairs that share one head of keys.
inline int64_t rows_of_key_head(const AttentionProblem& problem) {
  return problem.queries * (problem.heads / problem.kv_heads);
}

// Whether there are too few rows to pay for packing the keys. Such a problem runs in f32.
bool reads_in_place(const AttentionProblem& problem, const AttentionSetting& setting);

Arithmetic choose_arithmetic(const AttentionProblem& problem, const AttentionSetting& setting);

// Why a backend cannot run a problem, or nothing if it can.
std::string_view why_declined(AttentionBackend backend, const AttentionProblem& problem,
                              const AttentionSetting& setting);

AttentionBackend choose_backend(const AttentionProblem& problem, const AttentionSetting& setting);

// How many pieces each key head's work should make, to keep the threads evenly busy.
int64_t pieces_for_balance(const AttentionProblem& problem, const AttentionSetting& setting);

}  // namespace ingot::cpu
