// Builds a graph whose outputs are tensors from inside the file's graph.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "loader/onnx_model.h"

namespace ingot {

// Which of the nodes' outputs are wanted.
class TensorSelection {
 public:
  // A pattern is a tensor's name, or a shell pattern for its name or its node's. Only its own name
  // selects a constant. With no patterns: the float tensors that the fused plan itself computes.
  explicit TensorSelection(const std::vector<std::string>& patterns);

  bool follows_plan() const { return names_.empty(); }
  bool matches(const NodeOutput& output) const;

 private:
  std::unordered_set<std::string> names_;
  std::vector<std::string> wildcards_;
};

struct InnerValue {
  std::string name, node, operation;
  bool fused_away;  // so it is computed apart, from the nearest tensors that the plan does hold
};

struct InnerValues {
  // Lowers and fuses as a plan does. Then it replaces the outputs, so they do not affect fusion.
  void build(Builder& builder, const OnnxModel& model, const Values& inputs, bool fusion);

  const TensorSelection& selection;
  std::vector<InnerValue> outputs;  // in the file's order of evaluation
};

}  // namespace ingot
