// Normalises and rotates heads, a block of positions to a tile.
#include "engine/head_transform.h"

#include <algorithm>
#include <cmath>

#include "ops/cpu/simd/routines.h"
#include "runtime/error.h"

namespace ingot {
namespace {

constexpr int64_t kBlock = RotaryTable::kBlock;

// A position may be negative.
int64_t place_in_block(int64_t position) { return (position % kBlock + kBlock) % kBlock; }

const float* data_or_null(const std::vector<float>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

int64_t first_position(std::span<const int64_t> starts, size_t sequence) {
  if (starts.empty()) return 0;
  require_between(starts[sequence], -kMostPositions, kMostPositions, "a start position");
  return starts[sequence];
}

void require_count(size_t found, int64_t expected, std::string_view what) {
  if (found != 0 && found != static_cast<size_t>(expected)) {
    fail("expected {} values for {}, found {}", expected, what, found);
  }
}

HeadTransform::HeadTransform(HeadShape shape, const HeadNorm& norm,
                             const std::optional<RotaryOptions>& rotary)
    : shape_(shape), norm_(norm.kind), epsilon_(norm.epsilon) {
  require_between(shape.heads, 1, kMostHeads, "the number of heads");
  require_between(shape.size, 1, kLargestHead, "the head size");
  require_count(norm.weight.size(), shape.size, "a norm's weight");
  require_count(norm.bias.size(), shape.size, "a norm's bias");
  if (norm_ == HeadNorm::Kind::none && !(norm.weight.empty() && norm.bias.empty())) {
    fail("a norm has a weight or a bias, but no kind");
  }
  if (!(epsilon_ >= 0)) fail("expected a norm's epsilon not to be negative, found {}", epsilon_);
  weight_.assign(norm.weight.begin(), norm.weight.end());
  bias_.assign(norm.bias.begin(), norm.bias.end());
  if (norm_ == HeadNorm::Kind::l2) {
    // An RMS norm, but for the factor between a sum and a mean.
    const auto size = static_cast<float>(shape.size);
    epsilon_ /= size;
    weight_.resize(shape.size, 1);
    for (float& weight : weight_) weight /= std::sqrt(size);
  }
  if (rotary) rotary_.emplace(*rotary, shape.size);
}

Demand HeadTransform::plan(const HeadRows& rows) const {
  if (rows.count == 0 || !changes_heads()) return {};
  return {divide_up(place_in_block(rows.first_position) + rows.count, kBlock),
          rotary_ ? rotary_->scratch_bytes() : 0};
}

void HeadTransform::run(const HeadRows& rows, const Tile& tile) const {
  const int64_t first_row = tile.index * kBlock - place_in_block(rows.first_position);
  std::optional<RotaryTable::Block> block;
  if (rotary_) block.emplace(*rotary_, rows.first_position + first_row, tile.scratch);
  const int64_t turned = rotary_ ? rotary_->dimensions() : 0;
  const cpu::Normalisation norm{shape_.size, epsilon_, norm_ == HeadNorm::Kind::layer,
                                data_or_null(weight_), data_or_null(bias_)};
  const int64_t end = std::min(first_row + kBlock, rows.count);
  for (int64_t row = std::max<int64_t>(first_row, 0); row < end; ++row) {
    if (block) block->move_to(row - first_row);
    for (int64_t head = 0; head < shape_.heads; ++head) {
      const float* from = rows.from + rows.from_strides.at(0, head, row);
      float* to = rows.to + rows.to_strides.at(0, head, row);
      if (norm_ != HeadNorm::Kind::none) {
        cpu::routines().normalise(norm, from, to, 1);
        from = to;
      }
      if (block) block->rotate(from, to);
      if (from != to) std::copy(from + turned, from + shape_.size, to + turned);
    }
  }
}

}  // namespace ingot
