// What each attention backend can run, and where it is fastest.
#include "ops/cpu/attention_backends.h"

#include "ops/cpu/attention_task.h"
#include "ops/cpu/instruction_set.h"

namespace ingot::cpu {

bool reads_in_place(const AttentionProblem& problem, const AttentionSetting& setting) {
  constexpr int64_t kMostRows = 4;
  return !setting.cached && problem.keys > kPageTokens && rows_of_key_head(problem) <= kMostRows;
}

Arithmetic choose_arithmetic(const AttentionProblem& problem, const AttentionSetting& setting) {
  if (setting.precision == Precision::exact || reads_in_place(problem, setting))
    return Arithmetic::f32;
  // i8 scales many keys together, so they must arrive together, and every row must see them all.
  const bool has_band = problem.band_low > -AttentionProblem::kUnbounded ||
                        problem.band_high < AttentionProblem::kUnbounded;
  const bool suits_i8 =
      !setting.cached && !has_band && !problem.has_gate && problem.rule.softcap == 0;
  // Over few keys it gains no time, and a short text has few tokens to average its error out.
  const bool pays = problem.keys > kPageTokens;
  return setting.precision == Precision::fast && suits_i8 && pays && instruction_set().vnni
             ? Arithmetic::i8
             : Arithmetic::i16;
}

std::string_view why_declined(AttentionBackend backend, const AttentionProblem& problem,
                              const AttentionSetting& setting) {
  constexpr int64_t kMostSplitRows = 64;  // each chunk keeps a state for each row
  if (backend == AttentionBackend::reference && setting.cached)
    return "it cannot read a paged cache";
  if (backend != AttentionBackend::split_keys) return {};
  if (rows_of_key_head(problem) > kMostSplitRows) {
    return "over 64 queries and heads share each head of keys";
  }
  if (choose_arithmetic(problem, setting) == Arithmetic::i8) return "it has no int8 arithmetic";
  return {};
}

int64_t pieces_for_balance(const AttentionProblem& problem, const AttentionSetting& setting) {
  const int64_t heads = problem.batch * problem.kv_heads * setting.problems;
  return setting.threads == 1 || heads == 0 ? 1 : divide_up(4 * setting.threads, heads);
}

AttentionBackend choose_backend(const AttentionProblem& problem, const AttentionSetting& setting) {
  const bool splits = pieces_for_balance(problem, setting) > 1 &&
                      problem.end_key(problem.queries - 1) - problem.first_key(0) > kChunkKeys &&
                      why_declined(AttentionBackend::split_keys, problem, setting).empty();
  return splits ? AttentionBackend::split_keys : AttentionBackend::tiled;
}

}  // namespace ingot::cpu
