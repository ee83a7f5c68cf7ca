// Views of the caller's arrays, for attention and rotary positions. They own nothing.
#pragma once

#include <array>
#include <iterator>
#include <type_traits>

#include "ingot/c_attention.h"
#include "ingot/cpp/common.h"

namespace ingot {
inline namespace v1 {

// Any contiguous container converts to it. A temporary lasts only to the end of its statement.
template <class T>
struct Span {
  Span() = default;
  Span(T* first, size_t count) : data(first), size(count) {}
  template <class Items, class = std::enable_if_t<std::is_convertible_v<
                             decltype(std::data(std::declval<Items&>())), T*>>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): a Span has no std::data
  Span(Items&& items) : data(std::data(items)), size(std::size(items)) {}

  T* data = nullptr;
  size_t size = 0;
};

// The order of batch, sequence position, head and channel. In `thd` the tokens lie back to back.
enum class Layout {
  bshd = INGOT_LAYOUT_BSHD,
  sbhd = INGOT_LAYOUT_SBHD,
  bhsd = INGOT_LAYOUT_BHSD,
  thd = INGOT_LAYOUT_THD,
};

template <class T>
struct StridedHeads {
  Span<T> floats;
  Layout layout = Layout::bshd;
  ingot_strides strides{};  // of batch, position and head, in floats; zeros for a dense array
};

struct Lengths {
  int64_t padded = 0;             // positions for each sequence, in a layout with a batch axis
  Span<const int64_t> lengths{};  // optional: how many of its first positions each sequence uses
  Span<const int64_t> offsets{};  // optional: each sequence's first token in `thd`, and the end
};

// Dense [batch, heads, queries, keys]. An axis of 1 broadcasts, and the last two may be larger.
template <class T>
struct PerScore {
  Span<const T> values;
  std::array<int64_t, 4> shape{};
};

namespace detail {

inline ingot_floats raw(Span<const float> floats) { return {floats.data, floats.size}; }

template <class T,
          class Raw = std::conditional_t<std::is_const_v<T>, ingot_heads, ingot_result_heads>>
Raw raw(const StridedHeads<T>& heads) {
  return {heads.floats.data, heads.floats.size, static_cast<ingot_layout>(heads.layout),
          heads.strides};
}

// The C interface takes these counts on trust.
template <class T>
const T* counted(Span<const T> values, size_t expected, const char* what) {
  if (values.size != 0 && values.size != expected) {
    throw Error("expected " + std::to_string(expected) + " values for " + what + ", found " +
                std::to_string(values.size));
  }
  return values.size != 0 ? values.data : nullptr;
}

inline ingot_lengths raw(const Lengths& given, size_t batch) {
  return {given.padded, counted(given.lengths, batch, "the lengths"),
          counted(given.offsets, batch + 1, "the offsets")};
}

template <class Raw, class T>
Raw raw(const PerScore<T>& given, const char* what) {
  size_t count = 1;
  for (const int64_t size : given.shape) count *= static_cast<size_t>(size);
  const auto& shape = given.shape;
  return {counted(given.values, count, what), {shape[0], shape[1], shape[2], shape[3]}};
}

}  // namespace detail
}  // namespace v1
}  // namespace ingot
