// A plan for one sequence of tokens with a mask of ones, which runs on ragged batches of them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "engine/plan.h"
#include "loader/onnx_model.h"

namespace ingot {

struct InnerValues;

// What is done on the device with an output that has a row for each token.
enum class Readout {
  whole,              // nothing, so the output may have any shape
  mean,               // one row
  max,                // one row
  rows,               // the request's `rows`
  best_ids,           // for each of the request's `rows`, its largest element's column; -1 for NaN
  log_probabilities,  // the request's `rows`, after a logarithmic softmax
};

struct TokenJob {
  size_t output = 0;
  Readout readout = Readout::whole;
  bool cached = false;  // keep keys and values in the requests' pages; see cache_refusal
  bool operator==(const TokenJob&) const = default;
};

struct TokenRequest {
  std::span<const int32_t> ids;
  std::span<const int32_t> type_ids;  // empty for zeros
  std::span<const int64_t> rows;      // positions in `ids`
  int64_t past = 0;                   // positions already in `pages`
  std::span<const int32_t> pages;
};

struct TokenPlan : Plan {
  // The graph's first inputs, all i64, and its symbols.
  enum Input { kIds, kTypeIds, kRows, kInputs };
  using Sizes = std::array<int64_t, 3>;  // new tokens, past tokens, rows
  static Sizes sizes_of(const TokenRequest& request);

  TokenJob job;
  bool ordinary = false;  // made for sizes in general, not for those that another plan refused
  // Why the job's cache could not be made state. Such a plan has no program.
  std::optional<std::string> cache_refusal;
  std::optional<int64_t> max_positions;  // if it reads them from a table
};

// For ordinary sizes if `sizes` is null. Leaves the plan without a program. With `inner`, the
// outputs are those that it selects.
std::unique_ptr<TokenPlan> plan_for_tokens(const OnnxModel& model, const TokenJob& job,
                                           const TokenPlan::Sizes* sizes, bool fusion,
                                           InnerValues* inner = nullptr);

}  // namespace ingot
