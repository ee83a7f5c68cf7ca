// Rotary positions on a caller's arrays.
#pragma once

#include "engine/head_transform.h"
#include "engine/stage_runner.h"

namespace ingot {

struct RotaryArguments {
  int64_t batch;
  SequenceLengths positions;
  std::span<const int64_t> starts;  // optional
  HeadArray<const float> input;
  HeadArray<float> result;  // may be the input; its padding is left as it is
};

// One thread uses it at a time.
class RotaryCall {
 public:
  RotaryCall(HeadShape shape, const RotaryOptions& options, int threads)
      : transform_(shape, {}, options), runner_(threads) {}

  void run(const RotaryArguments& arguments);

 private:
  HeadTransform transform_;
  StageRunner runner_;
  SequenceRows rows_;
  std::vector<HeadRows> sequences_;
};

}  // namespace ingot
