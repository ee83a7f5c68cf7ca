// Finds comparisons of positions and triangular tables in masks.
#include "fusion/mask_reader.h"

#include <algorithm>

#include "fusion/affine.h"
#include "fusion/known_values.h"
#include "fusion/patterns.h"

namespace ingot {
namespace {

constexpr int kNodeBudget = 100;  // shared operands could make the walk exponential

// A step function of some affine form: `within` where it is at most `limit`, else `beyond`.
struct Step {
  View form;
  int64_t limit;
  double within, beyond;
};

std::optional<Step> step_of_comparison(Value node) {
  const bool strict = applies(node, Function::less);
  if (!strict && !applies(node, Function::less_or_equal)) return std::nullopt;
  const auto a = affine_form_over(node->inputs[0], node->shape);
  const auto b = affine_form_over(node->inputs[1], node->shape);
  const auto difference = a && b ? sum_of(*a, scaled(*b, -1)) : std::nullopt;
  if (!difference) return std::nullopt;
  return Step{*difference, strict ? -1 : 0, 1, 0};
}

// A constant matrix with one value up to some diagonal, and another beyond it.
std::optional<Step> step_of_table(Value node) {
  if (!node->is_constant() || node->rank() < 2) return std::nullopt;
  const Tensor& table = node->constant;
  const int64_t rows = table.shape.end()[-2];
  const int64_t columns = table.shape.back();
  if (rows < 2 || columns < 2 || table.count() != rows * columns) return std::nullopt;
  const auto at = [&](int64_t row, int64_t column) {
    return table.get<double>(row * columns + column);
  };
  const double within = at(rows - 1, 0);
  const double beyond = at(0, columns - 1);
  if (within == beyond) return std::nullopt;
  const auto on_diagonal = [&](int64_t d) { return d < 0 ? at(-d, 0) : at(0, d); };
  int64_t limit = 1 - rows;
  while (limit + 2 < columns && on_diagonal(limit + 1) == within) ++limit;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      if (at(row, column) != (column - row <= limit ? within : beyond)) return std::nullopt;
    }
  }
  return Step{View::strided({rows, columns}, {-1, 1}), limit, within, beyond};
}

}  // namespace

std::optional<MaskReader::Test> MaskReader::as_test(const Trace& trace) const {
  auto step = step_of_comparison(trace.value);
  if (!step) step = step_of_table(trace.value);
  const auto form = step ? compose(trace.view, step->form, builder_.facts()) : std::nullopt;
  if (!form) return std::nullopt;
  const auto is_distance = [&](int64_t sign) {
    return *form == View::strided(form->shape(), {0, 0, -sign, sign}, form->offset);
  };
  if (is_distance(1)) return Test{step->limit - form->offset, step->within, step->beyond};
  if (is_distance(-1)) return Test{form->offset - step->limit - 1, step->beyond, step->within};
  return std::nullopt;
}

std::optional<std::vector<Trace>> MaskReader::operands(const Trace& trace, int& budget) const {
  if (trace.value->as<Elementwise>() == nullptr || --budget < 0) return std::nullopt;
  std::vector<Trace> traces;
  for (size_t i = 0; i < trace.value->inputs.size(); ++i) {
    const auto operand = trace.operand(i, builder_.facts());
    if (!operand) return std::nullopt;
    traces.push_back(*operand);
  }
  return traces;
}

void MaskReader::survey(const Trace& trace) {
  int budget = kNodeBudget;
  survey(trace, budget);
}

void MaskReader::survey(const Trace& trace, int& budget) {
  if (const auto test = as_test(trace)) {
    if (limits_.size() == kMaxTests || std::ranges::count(limits_, test->limit) > 0) return;
    const auto above = [&](const Dim& limit) {
      return builder_.facts().at_least(limit, test->limit);
    };
    limits_.insert(std::ranges::find_if(limits_, above), test->limit);
  } else if (const auto traces = operands(trace, budget)) {
    for (const Trace& operand : *traces) survey(operand, budget);
  }
}

Value MaskReader::read(const Trace& trace, Regions regions) {
  int budget = kNodeBudget;
  return read(trace, regions, budget);
}

Value MaskReader::read(const Trace& trace, Regions regions, int& budget) {
  if (const auto test = as_test(trace)) {
    const size_t index = std::ranges::find(limits_, test->limit) - limits_.begin();
    if (index < limits_.size() && (regions.last <= index || regions.first > index)) {
      const double number = regions.last <= index ? test->within : test->beyond;
      return builder_.filled(trace.value->type, number, {1, 1, 1, 1});
    }
  } else if (const auto traces = operands(trace, budget)) {
    Values inputs;
    for (const Trace& operand : *traces) inputs.push_back(read(operand, regions, budget));
    return builder_.add(trace.value->op, inputs);
  }
  return builder_.view(trace.value, trace.view.without_broadcast());
}

}  // namespace ingot
