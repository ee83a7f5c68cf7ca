// Adds nodes to a graph in normal form.
//
// Each call simplifies as it goes: constants fold, arithmetic on sizes and on coordinates stays
// symbolic, and chains of movement become one View. Axes may be negative, as in NumPy.
// Any call may throw Respecialise, which callers let pass.
#pragma once

#include <optional>
#include <vector>

#include "fusion/folding_budget.h"
#include "ops/along_axis.h"
#include "ops/elementwise.h"
#include "runtime/graph.h"
#include "runtime/view.h"

namespace ingot {

// Fails unless -rank <= axis < rank.
int normalise_axis(int64_t axis, int rank);

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}
  Graph& graph() { return graph_; }
  Facts& facts() { return graph_.facts; }
  FoldingBudget& folding() { return folding_; }

  Value add(const std::shared_ptr<const Op>& op, const Values& inputs);
  template <class Definition>
    requires requires { Definition::kName; }
  Value add(Definition definition, const Values& inputs) {
    return add(std::make_shared<OpOf<Definition>>(std::move(definition)), inputs);
  }

  // Sources
  Value constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  Value scalar(DType type, double number);
  Value filled(DType type, double number, const Shape& shape);
  Value integers(std::vector<Dim> values, std::vector<int64_t> shape, DType type = DType::i64);
  Value integer(const Dim& value) { return integers({value}, {}); }
  Value range(const Dim& start, const Dim& count, const Dim& step = 1);  // i64 [count]
  // An i64 tensor of the given rank that counts to `count` along `axis`, and is 1 wide elsewhere.
  Value coordinate(const Dim& count, int axis, int rank);

  // The elements of a small value that decides a shape or an attribute. If they depend on an
  // input's contents, the plan is specialised to that input.
  std::vector<Dim> require_dims(Value value);
  Tensor require_constant(Value value);

  // Movement
  Value view(Value source, View view);
  Value reshape(Value value, const Shape& shape);  // every size given: no 0 for "same", no -1
  Value transpose(Value value, const std::vector<int>& order);
  Value swap_axes(Value value, int a, int b);
  Value expand(Value value, const Shape& shape);  // broadcasts both ways, as ONNX's does
  Value unsqueeze(Value value, int axis);         // `axis` counts in the result
  Value squeeze(Value value, int axis);
  // `count` elements from `start`, which the caller has checked to lie inside the axis.
  Value slice(Value value, int axis, const Dim& start, const Dim& count, int64_t step = 1);
  Value concat(const Values& parts, int axis);
  Value gather(Value data, Value indices, int axis);

  // Arithmetic
  Value apply(Function function, const Values& operands);
  Value apply(Function function, Value operand, double number);  // the number in operand's type
  Value cast(Value value, DType type);
  Value matmul(Value a, Value b);  // NumPy's, operands of rank 1 included
  Value reduce(Reduction reduction, Value value, std::vector<int> axes, bool keep_axes);

 private:
  Graph& graph_;
  FoldingBudget folding_;
};

}  // namespace ingot
