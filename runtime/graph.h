// The graph: immutable nodes that each give one tensor of symbolic shape.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/dim.h"
#include "runtime/facts.h"
#include "runtime/tensor.h"

namespace ingot {

struct Node;
using Value = const Node*;
using Values = std::vector<Value>;

struct TensorType {
  DType type;
  Shape shape;
};

// An operator with its attributes. Operators are written as plain structs: see OpOf.
class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
  // Tells apart any two operators of one name that differ.
  virtual std::string attributes() const = 0;
  virtual std::vector<Dim> dims() const = 0;  // those in the attributes
  // Checks the inputs, and gives the result's type.
  virtual TensorType infer(const Values& inputs, Facts& facts) const = 0;
  // The reference evaluation: plain, wide, and the oracle for every fusion and kernel.
  virtual void evaluate(std::span<const Tensor> inputs, const Tensor& result,
                        Bindings bindings) const = 0;
};

template <class Definition>
struct OpOf final : Op {
  explicit OpOf(Definition given) : definition(std::move(given)) {}
  std::string_view name() const override { return Definition::kName; }
  std::string attributes() const override { return definition.attributes(); }
  std::vector<Dim> dims() const override {
    if constexpr (requires { definition.dims(); }) return definition.dims();
    return {};
  }
  TensorType infer(const Values& inputs, Facts& facts) const override {
    return definition.infer(inputs, facts);
  }
  void evaluate(std::span<const Tensor> inputs, const Tensor& result,
                Bindings bindings) const override {
    definition.evaluate(inputs, result, bindings);
  }
  Definition definition;
};

struct Node {
  int id = 0;        // its place in Graph::nodes()
  std::string name;  // an input's name, or that of the file's node that it came from
  DType type = DType::f32;
  Shape shape;
  std::shared_ptr<const Op> op;  // null for an input or a constant
  Values inputs;
  Tensor constant;
  // A constant, or computed from constants alone. Backends evaluate these once, ahead of time.
  bool is_static = false;
  // Equal for static values that are equal by construction, in any plan of one model.
  uint64_t fingerprint = 0;

  bool is_input() const { return !op && !is_static; }
  bool is_constant() const { return !op && is_static; }
  int rank() const { return static_cast<int>(shape.size()); }
  Dim count() const { return product(shape); }
  std::string describe() const;  // node "name" (Operator)

  template <class Definition>
  const Definition* as() const {
    if (!op || op->name() != Definition::kName) return nullptr;
    return &static_cast<const OpOf<Definition>&>(*op).definition;
  }
};

class Graph {
 public:
  static constexpr size_t kMaxNodes = 2'000'000;

  Value add_input(std::string name, DType type, Shape shape);
  // These return the existing node, where there is an equal one.
  Value add_constant(Tensor tensor);
  Value add(std::shared_ptr<const Op> op, Values inputs);
  template <class Definition>
    requires requires { Definition::kName; }
  Value add(Definition definition, Values inputs) {
    return add(std::make_shared<OpOf<Definition>>(std::move(definition)), std::move(inputs));
  }

  // Each node comes after its inputs.
  const Values& nodes() const { return order_; }
  const Values& inputs() const { return inputs_; }
  // Deletes the nodes that no output needs, inputs aside, and numbers the rest anew.
  void prune();
  // How many nodes and outputs read each node, by id.
  std::vector<int> use_counts() const;

  // An output may be any node, an input or a constant included, and may be listed twice.
  Values outputs;
  Facts facts;
  std::string origin;  // the name that new nodes get

 private:
  Value insert(Node node);
  Value intern(Node node);

  std::vector<std::unique_ptr<Node>> storage_;
  Values order_, inputs_;
  std::unordered_multimap<uint64_t, Value> by_fingerprint_;
};

// The given values and all that they depend on, each after its inputs.
Values ancestors(const Values& roots);

}  // namespace ingot
