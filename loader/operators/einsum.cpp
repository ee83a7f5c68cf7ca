// Lowers Einsum to Views, sums and one MatMul for each pair of operands.
#include <algorithm>
#include <ranges>

#include "loader/call.h"

namespace ingot {
namespace {

constexpr size_t kMostOperands = 64;

// A tensor with a label for each axis. The axes under "..." are labelled by counting down to 1.
struct Labelled {
  Value value;
  std::string labels;

  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }
};

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

template <class Keep>
std::string filtered(std::string labels, const Keep& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

std::string unnamed_labels(size_t count) {
  std::string labels;
  for (; count > 0; --count) labels.push_back(static_cast<char>(count));
  return labels;
}

std::string labels_of(const std::string& term, size_t unnamed_axes) {
  const size_t dots = term.find("...");
  std::string labels = dots == term.npos ? term : std::string(term).erase(dots, 3);
  if (!std::ranges::all_of(labels, is_letter)) fail("\"{}\" is not a valid term", term);
  return dots == term.npos ? labels : labels.insert(dots, unnamed_labels(unnamed_axes));
}

// Takes the diagonal of axes that share a label.
Labelled with_distinct_labels(Call& call, const Labelled& x) {
  const Shape dense = dense_strides(x.value->shape);
  std::string labels;
  Shape shape, strides;
  for (size_t axis = 0; axis < x.labels.size(); ++axis) {
    const size_t seen = labels.find(x.labels[axis]);
    if (seen == labels.npos) {
      labels.push_back(x.labels[axis]);
      shape.push_back(x.value->shape[axis]);
      strides.push_back(dense[axis]);
    } else {
      call.require_size(x.value->shape[axis], shape[seen], "the size of a repeated axis");
      strides[seen] = strides[seen] + dense[axis];
    }
  }
  return {call.builder.view(x.value, View::strided(shape, strides)), labels};
}

Labelled summed_except(Call& call, const Labelled& x, std::string_view kept) {
  std::vector<int> axes;
  for (const char label : x.labels) {
    if (!has(kept, label)) axes.push_back(x.axis_of(label));
  }
  if (axes.empty()) return x;
  return {call.builder.reduce(Reduction::sum, x.value, axes, false),
          filtered(x.labels, [&](char label) { return has(kept, label); })};
}

Value arranged(Call& call, const Labelled& x, std::string_view labels) {
  std::vector<int> order;
  for (const char label : labels) order.push_back(x.axis_of(label));
  return call.builder.transpose(x.value, order);
}

Shape sizes_of(const Labelled& x, std::string_view labels) {
  Shape sizes;
  for (const char label : labels) sizes.push_back(x.value->shape[x.axis_of(label)]);
  return sizes;
}

// Multiplies, and sums over the labels that are not `kept`.
Labelled contract(Call& call, const Labelled& left, const Labelled& right,
                  const std::string& kept) {
  Builder& builder = call.builder;
  const Labelled a = summed_except(call, left, kept + right.labels);
  const Labelled b = summed_except(call, right, kept + left.labels);
  const std::string shared = filtered(a.labels, [&](char label) { return has(b.labels, label); });
  const std::string batch = filtered(shared, [&](char label) { return has(kept, label); });
  const std::string inner = filtered(shared, [&](char label) { return !has(kept, label); });
  const auto unshared = [&](char label) { return !has(shared, label); };
  const std::string rows = filtered(a.labels, unshared);
  const std::string columns = filtered(b.labels, unshared);

  const Shape depth = broadcast_shapes(sizes_of(a, inner), sizes_of(b, inner), call.facts);
  const auto as_matrices = [&](const Labelled& x, const std::string& free) {
    const Value full = builder.expand(arranged(call, x, batch + free + inner), depth);
    return builder.reshape(
        full, joined(sizes_of(x, batch), {product(sizes_of(x, free)), product(depth)}));
  };
  const Value first = as_matrices(a, rows);
  const Value result = builder.matmul(first, builder.swap_axes(as_matrices(b, columns), -1, -2));
  const Shape shape = joined(joined(part_of(result->shape, 0, batch.size()), sizes_of(a, rows)),
                             sizes_of(b, columns));
  return {builder.reshape(result, shape), batch + rows + columns};
}

std::vector<Labelled> label_inputs(Call& call, std::string_view terms) {
  const Values inputs = call.inputs();
  call.require_size(std::ranges::count(terms, ',') + 1, std::ssize(inputs), "the number of terms");
  std::vector<Labelled> operands;
  for (const Value input : inputs) {
    const std::string term(terms.substr(0, terms.find(',')));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int64_t unnamed = input->rank() - std::ranges::count_if(term, is_letter);
    operands.push_back({input, labels_of(term, std::max<int64_t>(unnamed, 0))});
    if (operands.back().labels.size() != input->shape.size()) {
      fail("term \"{}\" does not fit shape {}", term, call.facts.describe(input->shape));
    }
  }
  return operands;
}

std::string output_labels(const std::vector<Labelled>& operands, const std::string& equation) {
  std::string all;
  for (const Labelled& operand : operands) all += operand.labels;
  size_t unnamed = 0;
  while (has(all, static_cast<char>(unnamed + 1))) ++unnamed;

  const size_t arrow = equation.find("->");
  if (arrow == equation.npos) {
    std::string once = filtered(
        all, [&](char label) { return is_letter(label) && std::ranges::count(all, label) == 1; });
    std::ranges::sort(once);
    return unnamed_labels(unnamed) + once;
  }
  std::string labels = labels_of(equation.substr(arrow + 2), unnamed);
  for (const char label : labels) {
    if (!has(all, label) || std::ranges::count(labels, label) > 1) {
      fail("the output's label \"{}\" must appear once there, and in an input", label);
    }
  }
  return labels;
}

Values einsum(Call& call) {
  const std::string equation =
      filtered(call.required<std::string>("equation"), [](char c) { return c != ' '; });
  std::vector<Labelled> operands = label_inputs(call, equation.substr(0, equation.find("->")));
  const std::string output = output_labels(operands, equation);
  for (Labelled& operand : operands) operand = with_distinct_labels(call, operand);

  Labelled result = operands[0];
  for (size_t index = 1; index < operands.size(); ++index) {
    std::string kept = output;
    for (const Labelled& later : operands | std::views::drop(index + 1)) kept += later.labels;
    result = contract(call, result, operands[index], kept);
  }
  return {arranged(call, summed_except(call, result, output), output)};
}

constexpr Operator kOperators[] = {{"Einsum", einsum, 1, kMostOperands, "equation:string"}};

}  // namespace

Operators einsum_operators() { return kOperators; }

}  // namespace ingot
