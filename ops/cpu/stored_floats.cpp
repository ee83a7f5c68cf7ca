// Copies from the file, and widens by a table of every 16-bit number.
#include "ops/cpu/stored_floats.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "runtime/tensor_file.h"

namespace ingot::cpu {
namespace {

struct Widened {
  explicit Widened(DType type) {
    uint16_t bits = 0;
    const Tensor number{.type = type, .data = reinterpret_cast<std::byte*>(&bits)};
    for (float& value : by_bits) {
      value = static_cast<float>(number.get<double>(0));
      ++bits;
    }
  }
  std::array<float, 1 << 16> by_bits;
};

template <DType kType>
const Widened& widened() {
  static const Widened table(kType);
  return table;
}

}  // namespace

const Tensor* stored_floats(Value value) {
  if (value->type != DType::f32) return nullptr;
  if (const auto* op = value->as<Elementwise>(); op && op->function == Function::cast) {
    value = value->inputs[0];
    if (value->type != DType::f16 && value->type != DType::bf16) return nullptr;
  }
  return value->is_constant() ? &value->constant : nullptr;
}

void read_floats(const Tensor& stored, int64_t first, int64_t count, float* to) {
  const size_t size = size_of(stored.type);
  const std::span<const std::byte> from(stored.data + first * size, count * size);
  // Narrow numbers go at the end, so that each is widened before it is overwritten.
  std::byte* copy = reinterpret_cast<std::byte*>(to + count) - from.size();
  if (const MappedFile* file = file_of(stored)) {
    file->read(from, copy);
  } else {
    std::ranges::copy(from, copy);
  }
  if (stored.type == DType::f32) return;
  const Widened& table = stored.type == DType::f16 ? widened<DType::f16>() : widened<DType::bf16>();
  for (int64_t i = 0; i < count; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, copy + i * sizeof bits, sizeof bits);
    to[i] = table.by_bits[bits];
  }
}

// The rows that texts touch would soon make all of a table resident. A system call for each costs
// little beside what a wide model does with it.
const Tensor* table_to_read(Value node) {
  constexpr int64_t kWideRow = 512, kShortestRow = 128, kLargeTable = 8 << 20;
  const auto* gather = node->as<Gather>();
  const auto* view = node->as<ViewOp>();
  const bool takes_rows =
      gather ? gather->axis == 0 && node->inputs.size() == 2 : view && view->view.is_contiguous();
  if (!takes_rows) return nullptr;
  const Tensor* table = stored_floats(node->inputs[0]);
  if (!table || !table->mapped || table->shape.empty() || table->count() == 0) return nullptr;
  const int64_t row = table->count() / table->shape[0];
  const bool costly = table->count() >= kLargeTable || table->type != DType::f32;
  return row >= (costly ? kShortestRow : kWideRow) ? table : nullptr;
}

}  // namespace ingot::cpu
