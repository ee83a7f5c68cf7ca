// Checks lengths and offsets, and turns a layout into strides.
#include "engine/head_layout.h"

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "runtime/tensor.h"

namespace ingot {
namespace {

HeadStrides dense_strides_of(HeadLayout layout, int64_t batch, int64_t positions, HeadShape shape) {
  element_count(std::array{batch, positions, shape.heads, shape.size});  // fails before an overflow
  const int64_t token = shape.heads * shape.size;
  if (layout == HeadLayout::sbhd) return {token, batch * token, shape.size};
  if (layout == HeadLayout::bhsd) return {positions * token, shape.size, positions * shape.size};
  return {positions * token, token, shape.size};
}

}  // namespace

void require_between(int64_t value, int64_t least, int64_t most, std::string_view what) {
  if (value < least || value > most) {
    fail("expected {} to be from {} to {}, found {}", what, least, most, value);
  }
}

void SequenceRows::set(int64_t batch, const SequenceLengths& given, std::string_view what) {
  constexpr int64_t kMostSequences = 1 << 22;
  require_between(batch, 0, kMostSequences, "the batch size");
  const auto context = [&] { return what; };
  in_context(context, [&] {
    const auto& [padded, lengths, offsets] = given;
    require_between(padded, 0, kMostPositions, "the padded length");
    padded_ = padded;
    longest_ = 0;
    lengths_.resize(batch);
    starts_.resize(batch + 1);
    starts_[0] = offsets.empty() ? 0 : offsets[0];
    require_between(starts_[0], 0, kMostPositions, "the first offset");
    for (int64_t b = 0; b < batch; ++b) {
      if (!offsets.empty()) {
        require_between(offsets[b + 1], offsets[b], kMostPositions, "the next offset");
      }
      const int64_t room =
          offsets.empty() ? kMostPositions - starts_[b] : offsets[b + 1] - offsets[b];
      lengths_[b] = !lengths.empty() ? lengths[b] : offsets.empty() ? padded : room;
      require_between(lengths_[b], 0, room, "a length");
      starts_[b + 1] = starts_[b] + (offsets.empty() ? lengths_[b] : room);
      longest_ = std::max(longest_, lengths_[b]);
    }
  });
}

void HeadPlacement::settle(HeadLayout layout, HeadShape shape, size_t floats, bool written,
                           std::string_view what) {
  if (!packed_ && rows_.longest() > rows_.padded()) {
    fail("{}: a length of {} exceeds the padded length, {}", what, rows_.longest(), rows_.padded());
  }
  const int64_t batch = packed_ ? 1 : rows_.batch();
  const int64_t positions = packed_ ? rows_.tokens() : rows_.padded();
  if (batch == 0 || positions == 0) {
    strides_ = {};
    return;
  }
  if (strides_.batch == 0 && strides_.position == 0 && strides_.head == 0) {
    strides_ = in_context([&] { return what; },
                          [&] { return dense_strides_of(layout, batch, positions, shape); });
  }
  std::array<std::pair<int64_t, int64_t>, 3> axes{
      {{strides_.batch, batch}, {strides_.position, positions}, {strides_.head, shape.heads}}};
  std::ranges::sort(axes);
  int64_t reach = shape.size;
  for (const auto& [stride, extent] : axes) {
    if (stride < 0 || stride > kMaxElements / std::max<int64_t>(extent - 1, 1)) {
      fail("{}: a stride of {} over {} steps is outside 0 to {} floats", what, stride, extent,
           kMaxElements);
    }
    if (written && extent > 1 && stride < reach) {
      fail("{}: a stride of {} overlaps the {} floats inside it", what, stride, reach);
    }
    reach += stride * (extent - 1);
  }
  if (static_cast<size_t>(reach) > floats) {
    fail("{}: expected at least {} floats, found {}", what, reach, floats);
  }
}

}  // namespace ingot
