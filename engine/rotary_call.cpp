// Checks a call's arrays, and rotates each sequence.
#include "engine/rotary_call.h"

namespace ingot {

void RotaryCall::run(const RotaryArguments& arguments) {
  rows_.set(arguments.batch, arguments.positions, "the positions");
  const HeadPlacement from(arguments.input, rows_, transform_.shape(), "the input");
  const HeadPlacement to(arguments.result, rows_, transform_.shape(), "the result");
  sequences_.clear();
  for (int64_t b = 0; b < arguments.batch; ++b) {
    sequences_.push_back({rows_.length(b), first_position(arguments.starts, b),
                          arguments.input.data.data(), from.of(b), arguments.result.data.data(),
                          to.of(b)});
  }
  runner_.run(sequences_.size(),
              TiledStage{[&](size_t sequence) { return transform_.plan(sequences_[sequence]); },
                         [&](const Tile& tile, std::byte* /*handover*/) {
                           transform_.run(sequences_[tile.sequence], tile);
                         }});
}

}  // namespace ingot
