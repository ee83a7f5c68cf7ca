// Shape rules and reference evaluations of Reduce, Scan and Softmax.
#include "ops/along_axis.h"

#include <array>
#include <limits>

#include "ops/element_functions.h"
#include "runtime/error.h"

namespace ingot {
namespace {

bool gives_index(Reduction reduction) { return reduction >= Reduction::arg_min; }

TensorType same_as_input(const Values& inputs, int axis) {
  require_inputs(inputs, 1);
  require_axis(inputs[0], axis);
  return {inputs[0]->type, inputs[0]->shape};
}

// The least (or greatest) value of a type, which is what max (or min) gives for no elements.
template <class T>
T extreme(DType type, bool greatest) {
  if constexpr (std::is_floating_point_v<T>) {
    return greatest ? INFINITY : -INFINITY;
  } else {
    const bool is_signed =
        type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64;
    const uint64_t top = ~uint64_t{0} >> (64 - 8 * size_of(type) + is_signed);
    return static_cast<T>(greatest ? top : is_signed ? ~top : 0);
  }
}

template <class T>
T fold(Reduction reduction, const Tensor& input, const AxisSplit& split, int64_t line) {
  Function function = Function::add;
  T total = 0;
  if (reduction == Reduction::product) {
    function = Function::multiply;
    total = 1;
  } else if (reduction == Reduction::min || reduction == Reduction::max) {
    function = reduction == Reduction::min ? Function::min : Function::max;
    total = extreme<T>(input.type, reduction == Reduction::min);
  }
  for (int64_t i = 0; i < split.length; ++i) {
    total = apply(function, total, input.get<T>(split.at(line, i)));
  }
  if (reduction != Reduction::mean) return total;
  return apply(Function::divide, total, static_cast<T>(split.length));
}

template <class T>
int64_t index_of_extreme(bool greatest, const Tensor& input, const AxisSplit& split, int64_t line) {
  int64_t best = 0;
  for (int64_t i = 1; i < split.length; ++i) {
    const T candidate = input.get<T>(split.at(line, i));
    const T holder = input.get<T>(split.at(line, best));
    if (greatest ? candidate > holder : candidate < holder) best = i;
  }
  return best;
}

}  // namespace

std::string Reduce::attributes() const {
  static constexpr std::array kNames{"sum", "mean", "product", "min", "max", "arg_min", "arg_max"};
  return std::format("{} axis={}", kNames[static_cast<size_t>(reduction)], axis);
}

TensorType Reduce::infer(const Values& inputs, Facts&) const {
  TensorType result = same_as_input(inputs, axis);
  result.shape[axis] = 1;
  if (gives_index(reduction)) result.type = DType::i64;
  return result;
}

void Reduce::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const AxisSplit split(inputs[0].shape, axis);
  with_wide_type(inputs[0].type, [&]<class T>(T) {
    for (int64_t line = 0; line < split.lines(); ++line) {
      if (gives_index(reduction)) {
        const bool greatest = reduction == Reduction::arg_max;
        result.set(line, index_of_extreme<T>(greatest, inputs[0], split, line));
      } else {
        result.set(line, fold<T>(reduction, inputs[0], split, line));
      }
    }
  });
}

std::string Scan::attributes() const {
  return std::format("axis={}{}{}", axis, exclusive ? " exclusive" : "", reverse ? " reverse" : "");
}

TensorType Scan::infer(const Values& inputs, Facts&) const { return same_as_input(inputs, axis); }

void Scan::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const AxisSplit split(result.shape, axis);
  with_wide_type(result.type, [&]<class T>(T) {
    for (int64_t line = 0; line < split.lines(); ++line) {
      T before = 0;
      for (int64_t i = 0; i < split.length; ++i) {
        const int64_t at = split.at(line, reverse ? split.length - 1 - i : i);
        const T after = apply(Function::add, before, inputs[0].get<T>(at));
        result.set(at, exclusive ? before : after);
        before = after;
      }
    }
  });
}

std::string Softmax::attributes() const {
  return std::format("axis={}{}", axis, logarithm ? " log" : "");
}

TensorType Softmax::infer(const Values& inputs, Facts&) const {
  TensorType result = same_as_input(inputs, axis);
  require_float(inputs[0]);
  return result;
}

void Softmax::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const AxisSplit split(result.shape, axis);
  for (int64_t line = 0; line < split.lines(); ++line) {
    const auto largest = fold<double>(Reduction::max, inputs[0], split, line);
    const auto shifted = [&](int64_t i) {
      return inputs[0].get<double>(split.at(line, i)) - largest;
    };
    double sum = 0;
    for (int64_t i = 0; i < split.length; ++i) sum += std::exp(shifted(i));
    for (int64_t i = 0; i < split.length; ++i) {
      result.set(split.at(line, i),
                 logarithm ? shifted(i) - std::log(sum) : std::exp(shifted(i)) / sum);
    }
  }
}

}  // namespace ingot
