// Runs known tokens through a language model a piece at a time, so that few rows exist at once.
#pragma once

#include <functional>
#include <span>

#include "text/language_model.h"

namespace ingot {

struct Passage {
  std::span<const int32_t> ids;
  int64_t first_row = 0;  // earlier positions are only context
};

struct ReadingLimits {
  int64_t piece;  // a passage is cut after every so many tokens, which also fill a batch
  size_t sequences = 1;
  int64_t pages = INT32_MAX;
};

// Is given each wanted position's row, in order.
using RowCallback = std::function<void(size_t passage, int64_t position, std::span<const float>)>;

void read_passages(LanguageModel& model, TokenJob job, std::span<const Passage> passages,
                   const ReadingLimits& limits, const RowCallback& callback);

// The logits at every position, as f32 [positions, vocabulary].
Tensor read_logits(LanguageModel& model, std::span<const int32_t> ids, int64_t piece);

}  // namespace ingot
