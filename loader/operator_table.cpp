// Looks operators up, and checks nodes against their signatures.
#include "loader/operator_table.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "runtime/error.h"

namespace ingot {
namespace {

// In the order of AttributeValue's alternatives.
constexpr std::array<std::string_view, std::variant_size_v<AttributeValue>> kKindNames{
    "another kind", "int", "float", "string", "tensor", "ints", "floats", "graph"};

// Splits at the first separator, if there is one.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

void check_attribute(const BoundAttribute& attribute, std::string_view signature) {
  for (const auto word : std::views::split(signature, ' ')) {
    const auto [name, rule] = cut({word.begin(), word.end()}, ':');
    if (name != attribute.name) continue;
    const auto [kind, only] = cut(rule, '=');
    const std::string_view found_kind = kKindNames[attribute.value->index()];
    if (kind != found_kind) fail("attribute \"{}\" must be {}, found {}", name, kind, found_kind);
    if (only.empty()) return;
    const std::string found = kind == "int" ? std::to_string(std::get<int64_t>(*attribute.value))
                                            : std::get<std::string>(*attribute.value);
    if (found != only) {
      fail("attribute \"{}\" is supported only as {}, found {}", name, only, found);
    }
    return;
  }
  fail("attribute \"{}\" is not supported", attribute.name);
}

}  // namespace

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const Operators family :
         {attention_operators(), convolution_operators(), einsum_operators(),
          elementwise_operators(), group_query_attention_operators(), indexing_operators(),
          matrix_operators(), microsoft_attention_operators(), movement_operators(),
          normalisation_operators(), quantisation_operators(), reduction_operators(),
          resize_operators(), rotary_operators(), source_operators()}) {
      for (const Operator& op : family) all.emplace(op.name, &op);
    }
    return all;
  }();
  return table;
}

const Operator* find_operator(const SourceNode& node) {
  const OperatorTable& table = operator_table();
  const auto found = table.find(node.qualified_type());
  return found == table.end() ? nullptr : found->second;
}

void check_signature(const Step& step) {
  const Operator& op = *step.op;
  for (size_t index = 0; index < op.least_inputs; ++index) {
    if (index >= step.inputs.size() || step.inputs[index] == kNoSlot) {
      fail("input {} is missing", index);
    }
  }
  if (step.inputs.size() > op.most_inputs) {
    fail("at most {} inputs are supported, found {}", op.most_inputs, step.inputs.size());
  }
  for (size_t index = op.most_outputs; index < step.outputs.size(); ++index) {
    if (step.outputs[index] != kNoSlot) {
      fail("at most {} outputs are supported, found {}", op.most_outputs, index + 1);
    }
  }
  for (auto attribute = step.attributes.begin(); attribute != step.attributes.end(); ++attribute) {
    check_attribute(*attribute, op.attributes);
    if (std::ranges::find(step.attributes, attribute->name, &BoundAttribute::name) != attribute) {
      fail("attribute \"{}\" is given twice", attribute->name);
    }
  }
}

}  // namespace ingot
