// Checked access to a node's inputs and attributes.
#include "loader/call.h"

#include <algorithm>
#include <numeric>

#include "fusion/known_values.h"

namespace ingot {

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<Operand> Call::lower() {
  const Values values = step_.op->lower(*this);
  if (continuation_) return lowering_.run(*continuation_);
  std::vector<Operand> results;
  for (const Value value : values) {
    results.push_back(value ? Operand{value, declared_type_of(value), as_float_} : Operand{});
  }
  return results;
}

DType Call::declared_type_of(Value result) const {
  if (result->type != DType::f32) return result->type;
  if (declared_) return *declared_;
  for (size_t index = 0; index < step_.inputs.size(); ++index) {
    if (optional(index) && input(index)->type == DType::f32) return operand(index).declared;
  }
  return DType::f32;
}

Values Call::inputs() const {
  Values values;
  for (size_t index = 0; index < step_.inputs.size(); ++index) values.push_back(input(index));
  return values;
}

Value Call::optional(size_t index) const {
  if (index >= step_.inputs.size() || step_.inputs[index] == kNoSlot) return nullptr;
  return lowering_.at(step_.inputs[index]).value;
}

const Operand& Call::operand(size_t index) const {
  if (!optional(index)) fail("input {} is missing", index);
  return lowering_.at(step_.inputs[index]);
}

Value Call::input(size_t index, int rank) const {
  require_rank(input(index), rank, rank, std::format("input {}", index));
  return input(index);
}

Value Call::small_input(size_t index) const {
  const Value value = input(index);
  if (facts.example(value->count()) > kMaxFoldedElements) {
    fail("input {} must have at most {} elements, found shape {}", index, kMaxFoldedElements,
         facts.describe(value->shape));
  }
  return value;
}

std::vector<Dim> Call::dims(size_t index) const {
  const Value value = small_input(index);
  if (is_float(value->type)) {
    fail("input {} must hold integers, found {}", index, name_of(operand(index).declared));
  }
  return builder.require_dims(value);
}

Dim Call::dim(size_t index) const {
  require_size(input(index)->count(), 1, std::format("the element count of input {}", index));
  return dims(index)[0];
}

std::vector<double> Call::numbers(size_t index) const {
  const Tensor tensor = builder.require_constant(small_input(index));
  std::vector<double> values(tensor.count());
  for (int64_t at = 0; at < tensor.count(); ++at) values[at] = tensor.get<double>(at);
  return values;
}

double Call::number(size_t index) const {
  require_size(input(index)->count(), 1, std::format("the element count of input {}", index));
  return numbers(index)[0];
}

std::optional<std::vector<Dim>> Call::list(size_t index, std::string_view attribute) const {
  if (optional(index)) return dims(index);
  if (const auto* values = find<std::vector<int64_t>>(attribute)) return to_shape(*values);
  return std::nullopt;
}

std::optional<std::vector<int>> Call::axes(size_t index, int rank) const {
  const auto given = list(index, "axes");
  if (!given) return std::nullopt;
  std::vector<int> axes;
  for (const Dim& entry : *given) {
    const int axis = normalise_axis(facts.pin(entry), rank);
    if (std::ranges::count(axes, axis) > 0) fail("axis {} is listed twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

bool Call::wants(size_t index) const {
  return index < step_.outputs.size() && step_.outputs[index] != kNoSlot;
}

void Call::continue_with(std::string_view attribute) {
  required<Subgraph>(attribute);
  auto block = step_.blocks.begin();
  for (const auto& [name, value] : step_.attributes) {
    if (name == attribute) break;
    block += std::holds_alternative<Subgraph>(*value) ? 1 : 0;
  }
  continuation_ = &*block;
}

int64_t Call::integer(std::string_view name, int64_t otherwise) const {
  const auto* value = find<int64_t>(name);
  return value ? *value : otherwise;
}

int64_t Call::positive(std::string_view name) const {
  const int64_t value = required<int64_t>(name);
  if (value < 1 || value > kMaxElements) {
    fail("attribute \"{}\" must be from 1 to {}, found {}", name, kMaxElements, value);
  }
  return value;
}

float Call::real(std::string_view name, float otherwise) const {
  const auto* value = find<float>(name);
  return value ? *value : otherwise;
}

int Call::axis(Value value, int64_t otherwise) const {
  return normalise_axis(integer("axis", otherwise), value->rank());
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  const auto* value = find<std::string>(name);
  if (!value) return *choices.begin();
  if (std::ranges::count(choices, *value) > 0) return *value;
  std::string list;
  for (const std::string_view choice : choices) list.append(list.empty() ? "" : ", ") += choice;
  fail("attribute \"{}\" must be one of {}, found \"{}\"", name, list, *value);
}

Value Call::where(Value condition, Value a, Value b) const {
  return builder.apply(Function::where, {condition, a, b});
}

Value Call::where(Value condition, Value a, double b) const {
  return where(condition, a, like(a, b));
}

Value Call::both(Value a, Value b) const {
  if (!a || !b) return a ? a : b;
  return apply(Function::logical_and, a, b);
}

Value Call::scale(Value value, double factor) const {
  return factor == 1 ? value : multiply(value, factor);
}

void Call::require_rank(Value value, int least, int most, std::string_view role) const {
  if (value->rank() >= least && value->rank() <= most) return;
  fail("{} must have rank {}{}, found shape {}", role, least,
       least == most ? "" : std::format(" to {}", most), facts.describe(value->shape));
}

void Call::require_size(const Dim& size, const Dim& expected, std::string_view role) const {
  if (facts.require_equal(size, expected)) return;
  fail("{} must be {}, found {}", role, facts.example(expected), facts.example(size));
}

void Call::require_not_negative(const Dim& size, std::string_view role) const {
  if (!facts.at_least(size, 0))
    fail("{} must not be negative, found {}", role, facts.example(size));
}

void Call::require_broadcastable(Value value, const Shape& shape, std::string_view role) const {
  const Shape result = broadcast_shapes(value->shape, shape, facts);
  const auto same = [&](const Dim& a, const Dim& b) { return facts.require_equal(a, b); };
  if (!std::ranges::equal(result, shape, same)) {
    fail("{} must broadcast to {}, found shape {}", role, facts.describe(shape),
         facts.describe(value->shape));
  }
}

Dim Call::divide_evenly(const Dim& size, const Dim& parts, std::string_view role) const {
  if (parts != 0) {
    if (const auto quotient = size.divide_exactly(parts)) return *quotient;
  }
  if (facts.at_least(parts, 1)) {
    Dim quotient = facts.floor_divide(size, parts);
    if (facts.equal(quotient * parts, size)) return quotient;
  }
  fail("{} must be a multiple of {}, found {}", role, facts.example(parts), facts.example(size));
}

}  // namespace ingot
