// What an operator's lowering sees: one node's inputs and attributes, and the builder.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "loader/lowering.h"
#include "loader/operator_table.h"
#include "runtime/error.h"

namespace ingot {

class Call {
 public:
  Call(Lowering& lowering, const Step& step)
      : builder(lowering.builder()), facts(builder.facts()), lowering_(lowering), step_(step) {}
  std::vector<Operand> lower();

  Builder& builder;
  Facts& facts;
  int64_t opset() const { return step_.opset; }

  // Inputs
  Values inputs() const;
  Value optional(size_t index) const;  // null if omitted
  const Operand& operand(size_t index) const;
  Value input(size_t index) const { return operand(index).value; }
  Value input(size_t index, int rank) const;
  // These specialise the plan to whatever the input depends on, and want at most a few elements.
  std::vector<Dim> dims(size_t index) const;
  Dim dim(size_t index) const;
  std::vector<double> numbers(size_t index) const;
  double number(size_t index) const;
  // Later opsets moved many lists from an attribute to an input.
  std::optional<std::vector<Dim>> list(size_t index, std::string_view attribute) const;
  // The list "axes": distinct, and counted from the front of a tensor of the given rank.
  std::optional<std::vector<int>> axes(size_t index, int rank) const;

  // Outputs
  size_t output_count() const { return step_.outputs.size(); }
  bool wants(size_t index) const;
  // By default, an f32 result is declared as the first input that is carried as f32.
  void declare(DType type) { declared_ = type; }
  void offer_as_float(Value value) { as_float_ = value; }
  // Lowers a subgraph, whose outputs become the node's.
  void continue_with(std::string_view attribute);

  // Attributes, whose kinds were checked at load
  template <class T>
  const T* find(std::string_view name) const {
    for (const BoundAttribute& attribute : step_.attributes) {
      if (attribute.name == name) return std::get_if<T>(attribute.value);
    }
    return nullptr;
  }
  template <class T>
  const T& required(std::string_view name) const {
    const T* value = find<T>(name);
    if (!value) fail("attribute \"{}\" is missing", name);
    return *value;
  }
  int64_t integer(std::string_view name, int64_t otherwise) const;
  int64_t positive(std::string_view name) const;  // required, and at most kMaxElements
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  float real(std::string_view name, float otherwise) const;
  int axis(Value value, int64_t otherwise) const;
  // The first choice is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;

  // Shorthand for the builder. The right operand is a Value or a number.
  Value add(Value a, auto b) const { return apply(Function::add, a, b); }
  Value subtract(Value a, auto b) const { return apply(Function::subtract, a, b); }
  Value multiply(Value a, auto b) const { return apply(Function::multiply, a, b); }
  Value divide(Value a, auto b) const { return apply(Function::divide, a, b); }
  Value min(Value a, auto b) const { return apply(Function::min, a, b); }
  Value max(Value a, auto b) const { return apply(Function::max, a, b); }
  Value equal(Value a, auto b) const { return apply(Function::equal, a, b); }
  Value less(Value a, auto b) const { return apply(Function::less, a, b); }
  Value at_most(Value a, auto b) const { return apply(Function::less_or_equal, a, b); }
  Value apply(Function function, Value a) const { return builder.apply(function, Values{a}); }
  Value apply(Function function, Value a, Value b) const { return builder.apply(function, {a, b}); }
  Value apply(Function function, Value a, double b) const { return builder.apply(function, a, b); }
  Value where(Value condition, Value a, Value b) const;
  Value where(Value condition, Value a, double b) const;
  Value like(Value value, double number) const { return builder.scalar(value->type, number); }
  Value add_if_given(Value a, Value b) const { return b ? add(a, b) : a; }
  Value both(Value a, Value b) const;  // a null condition is true
  Value scale(Value value, double factor) const;

  // Checks
  void require_rank(Value value, int least, int most, std::string_view role) const;
  void require_size(const Dim& size, const Dim& expected, std::string_view role) const;
  void require_not_negative(const Dim& size, std::string_view role) const;
  // Fails unless `value` broadcasts to `shape` without changing it.
  void require_broadcastable(Value value, const Shape& shape, std::string_view role) const;
  Dim divide_evenly(const Dim& size, const Dim& parts, std::string_view role) const;

 private:
  Value small_input(size_t index) const;
  DType declared_type_of(Value result) const;

  Lowering& lowering_;
  const Step& step_;
  std::optional<DType> declared_;
  Value as_float_ = nullptr;
  const Block* continuation_ = nullptr;
};

// The sizes from `first` up to `end`.
inline Shape part_of(const Shape& shape, size_t first, size_t end) {
  return {shape.begin() + first, shape.begin() + end};
}

inline Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// The axes from `first` up to `end`.
std::vector<int> axis_range(int first, int end);

}  // namespace ingot
