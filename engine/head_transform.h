// What is done to each head of Q or K before attention: a norm, then rotary positions.
#pragma once

#include <optional>

#include "engine/head_layout.h"
#include "engine/rotary_table.h"

namespace ingot {

struct HeadNorm {
  enum class Kind : uint8_t { none, rms, layer, l2 } kind = Kind::none;
  float epsilon = 1e-6F;
  std::span<const float> weight, bias;  // optional: one for each channel, shared by the heads
};

// One sequence's heads. They may be changed in place.
struct HeadRows {
  int64_t count, first_position;
  const float* from;
  OperandStrides<int64_t> from_strides;
  float* to;
  OperandStrides<int64_t> to_strides;
};

class HeadTransform {
 public:
  HeadTransform(HeadShape shape, const HeadNorm& norm, const std::optional<RotaryOptions>& rotary);

  HeadShape shape() const { return shape_; }
  bool changes_heads() const { return norm_ != HeadNorm::Kind::none || rotary_; }
  Demand plan(const HeadRows& rows) const;
  void run(const HeadRows& rows, const Tile& tile) const;

 private:
  HeadShape shape_;
  HeadNorm::Kind norm_;
  float epsilon_;
  std::vector<float> weight_, bias_;
  std::optional<RotaryTable> rotary_;
};

// `starts` is optional, and gives each sequence's first position.
int64_t first_position(std::span<const int64_t> starts, size_t sequence);

// An empty array passes.
void require_count(size_t found, int64_t expected, std::string_view what);

}  // namespace ingot
