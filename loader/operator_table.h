// The ONNX operators that we support, each with its signature and its lowering.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "loader/link.h"

namespace ingot {

class Call;

inline constexpr size_t kAnyNumber = SIZE_MAX;

struct Operator {
  std::string_view name;  // after its domain and a dot, unless it is a standard one
  // Returns the outputs. Those that are not wanted may be null or left off.
  Values (*lower)(Call& call);
  size_t least_inputs = 1, most_inputs = 1;
  // Words such as `axis:int`. The kinds are int, float, string, tensor, ints, floats and graph.
  // `training:int=0` accepts only that value. Any other attribute is refused.
  std::string_view attributes = {};
  size_t most_outputs = 1;
};

using Operators = std::span<const Operator>;

// The families, each in its file in operators/.
Operators attention_operators();
Operators convolution_operators();
Operators einsum_operators();
Operators elementwise_operators();
Operators group_query_attention_operators();
Operators indexing_operators();
Operators matrix_operators();
Operators microsoft_attention_operators();
Operators movement_operators();
Operators normalisation_operators();
Operators quantisation_operators();
Operators reduction_operators();
Operators resize_operators();
Operators rotary_operators();
Operators source_operators();

using OperatorTable = std::map<std::string_view, const Operator*>;
const OperatorTable& operator_table();
const Operator* find_operator(const SourceNode& node);  // null if unsupported

// Checks the step's inputs, outputs and attributes against its operator.
void check_signature(const Step& step);

}  // namespace ingot
