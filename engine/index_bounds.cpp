// Follows upper bounds through the few operators that counting takes.
#include "engine/index_bounds.h"

#include "fusion/patterns.h"
#include "ops/along_axis.h"
#include "ops/movement.h"

namespace ingot {
namespace {

// These keep the search short, and its products far from overflow.
constexpr int kMaxNodes = 32;
constexpr int64_t kMaxConstant = 1 << 16;

std::optional<Dim> bound_of(Value value, int& budget) {
  if (--budget < 0 || is_float(value->type)) return std::nullopt;
  if (value->is_constant() && value->count() == 1) {
    const auto number = value->constant.get<int64_t>(0);
    return number >= 0 && number <= kMaxConstant ? std::optional<Dim>(number) : std::nullopt;
  }
  if (value->type == DType::boolean) return 1;
  if (applies(value, Function::cast) || value->as<ViewOp>() != nullptr) {
    return bound_of(value->inputs[0], budget);
  }
  if (const auto* scan = value->as<Scan>()) {
    if (bound_of(value->inputs[0], budget) != Dim(1)) return std::nullopt;
    return value->shape[scan->axis] - (scan->exclusive ? 1 : 0);
  }
  const bool adds = applies(value, Function::add);
  if (!adds && !applies(value, Function::multiply)) return std::nullopt;
  const auto a = bound_of(value->inputs[0], budget), b = bound_of(value->inputs[1], budget);
  if (!a || !b) return std::nullopt;
  if (adds) return *a + *b;
  return *a == 1 ? b : *b == 1 ? a : std::nullopt;
}

}  // namespace

std::optional<Dim> largest_count(Value indices) {
  int budget = kMaxNodes;
  return bound_of(indices, budget);
}

}  // namespace ingot
