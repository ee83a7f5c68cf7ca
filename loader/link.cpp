// Resolves and checks a model's names, operators and attributes.
#include "loader/link.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "loader/operator_table.h"
#include "loader/step_order.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// Functions that call functions could make a small file expand without end.
constexpr size_t kMaxNames = 16 * kMaxSourceNodes;
constexpr size_t kBytesPerName = 256;

void require_shallow(int depth) {
  if (depth <= kMaxNesting) return;
  fail("subgraphs and functions nest more than {} deep, or a function calls itself", kMaxNesting);
}

void require_few(size_t nodes) {
  if (nodes > kMaxSourceNodes) fail("the model expands to more than {} nodes", kMaxSourceNodes);
}

// What lowering reads of a value, each time that a function which holds it is called.
size_t bytes_read(const Tensor& tensor) { return tensor.mapped ? 0 : tensor.bytes().size(); }

size_t bytes_read(const AttributeValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return bytes_read(*tensor);
  if (const auto* text = std::get_if<std::string>(&value)) return text->size();
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return 8 * list->size();
  if (const auto* list = std::get_if<std::vector<float>>(&value)) return 4 * list->size();
  return 0;
}

const SourceFunction* find_function(const SourceModel& model, const SourceNode& node) {
  if (model.functions.empty()) return nullptr;
  const auto found = model.functions.find({node.domain, node.op_type, node.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

void refuse_unsupported_operators(const SourceModel& model) {
  std::set<std::string> unsupported;
  std::set<const SourceFunction*> called;
  std::vector<const SourceGraph*> pending{&model.graph};
  const auto add_subgraphs = [&](const std::vector<Attribute>& attributes) {
    for (const Attribute& attribute : attributes) {
      if (const auto* graph = std::get_if<Subgraph>(&attribute.value)) {
        pending.push_back(graph->get());
      }
    }
  };
  while (!pending.empty()) {
    const SourceGraph* graph = pending.back();
    pending.pop_back();
    for (const SourceNode& node : graph->nodes) {
      add_subgraphs(node.attributes);
      if (const SourceFunction* function = find_function(model, node)) {
        if (!called.insert(function).second) continue;
        pending.push_back(&function->body);
        add_subgraphs(function->defaults);
      } else if (!find_operator(node)) {
        unsupported.insert(node.qualified_type());
      }
    }
  }
  std::string list;
  for (const std::string& name : unsupported) list += (list.empty() ? "" : ", ") + name;
  if (!unsupported.empty()) fail("unsupported operators: {}", list);
}

// Refuses most models that expand too far before any of that is done. Linking finds the rest.
class NodeCounter {
 public:
  explicit NodeCounter(const SourceModel& model) : model_(model) {}

  size_t count(const SourceGraph& graph, int depth) {
    require_shallow(depth);
    size_t nodes = graph.nodes.size();
    for (const SourceNode& node : graph.nodes) {
      const SourceFunction* function = find_function(model_, node);
      if (!function) continue;
      if (!counts_.contains(function)) counts_.emplace(function, count(function->body, depth + 1));
      require_few(nodes += counts_.at(function));
    }
    return nodes;
  }

 private:
  const SourceModel& model_;
  std::unordered_map<const SourceFunction*, size_t> counts_;
};

struct Scope {
  const Scope* outer;
  const Opsets* opsets;
  // What the enclosing function was called with.
  const std::unordered_map<std::string_view, const AttributeValue*>* arguments;
  int depth;
  std::unordered_map<std::string_view, Slot> slots;
};

class Linker {
 public:
  explicit Linker(const SourceModel& model) : model_(model) {}

  LinkedModel link_model() {
    Scope scope{nullptr, &model_.opsets, nullptr, 1};
    for (const std::string& name : model_.graph.inputs) define(scope, name, next_slot_++);
    Block main = link_block(model_.graph, scope);
    return {std::move(main), static_cast<size_t>(next_slot_), nodes_};
  }

 private:
  void count_bytes(size_t bytes) {
    names_ += bytes / kBytesPerName;
    if (names_ > kMaxNames) {
      fail("the model expands to more than {} names, or their worth of attributes", kMaxNames);
    }
  }
  void count_name(std::string_view name) { count_bytes(kBytesPerName + name.size()); }

  Slot define(Scope& scope, std::string_view name, Slot slot) {
    count_name(name);
    if (name.empty()) return kNoSlot;
    if (!scope.slots.emplace(name, slot).second) fail("\"{}\" is defined twice", name);
    return slot;
  }

  Slot resolve(const Scope& innermost, std::string_view name) {
    count_name(name);
    if (name.empty()) return kNoSlot;
    for (const Scope* scope = &innermost; scope; scope = scope->outer) {
      if (const auto found = scope->slots.find(name); found != scope->slots.end()) {
        return found->second;
      }
    }
    fail("\"{}\" is used, but not defined", name);
  }

  // `scope` holds the graph's inputs.
  Block link_block(const SourceGraph& graph, Scope& scope) {
    require_shallow(scope.depth);
    require_few(nodes_ += graph.nodes.size());

    Block block;
    const Slot first = next_slot_;
    auto without_default = scope.slots;
    for (const NamedTensor& initializer : graph.initializers) {
      count_bytes(bytes_read(initializer.tensor));
      const auto input = without_default.extract(initializer.name);
      const Slot slot = input ? input.mapped() : define(scope, initializer.name, next_slot_++);
      if (slot != kNoSlot) block.constants.push_back({slot, &initializer});
    }
    // Outputs come first, since files do not always list their nodes in order.
    for (const SourceNode& node : graph.nodes) {
      Step& step = block.steps.emplace_back(Step{&node});
      for (const std::string& name : node.outputs) {
        step.outputs.push_back(in_context([&] { return node.describe(); },
                                          [&] { return define(scope, name, next_slot_++); }));
      }
    }
    const Slot end = next_slot_;
    for (Step& step : block.steps) {
      in_context([&] { return step.node->describe(); }, [&] { link_step(step, scope); });
    }
    for (const std::string& name : graph.outputs) {
      block.outputs.push_back(resolve(scope, name));
      if (block.outputs.back() == kNoSlot) fail("output \"{}\" has no value", name);
    }
    order_and_prune(block, first, end);
    return block;
  }

  void link_step(Step& step, const Scope& scope) {
    const SourceNode& node = *step.node;
    for (const std::string& name : node.inputs) step.inputs.push_back(resolve(scope, name));
    while (!step.inputs.empty() && step.inputs.back() == kNoSlot) step.inputs.pop_back();
    count_bytes(node.domain.size() + node.op_type.size() + node.overload.size());
    bind_attributes(step, scope);
    if (const SourceFunction* function = find_function(model_, node)) {
      return expand(step, *function, scope.depth + 1);
    }

    step.op = find_operator(node);
    step.opset = opset_of(node.domain, *scope.opsets);
    check_signature(step);
    for (const BoundAttribute& attribute : step.attributes) {
      count_bytes(bytes_read(*attribute.value));
      const auto* graph = std::get_if<Subgraph>(attribute.value);
      if (!graph) continue;
      if (!(*graph)->inputs.empty()) fail("\"{}\" must have no inputs", attribute.name);
      Scope inner{&scope, scope.opsets, scope.arguments, scope.depth + 1};
      step.blocks.push_back(link_block(**graph, inner));
    }
  }

  void bind_attributes(Step& step, const Scope& scope) {
    for (const Attribute& attribute : step.node->attributes) {
      count_name(attribute.name);
      count_name(attribute.refers_to);
      if (attribute.refers_to.empty()) {
        step.attributes.push_back({attribute.name, &attribute.value});
      } else if (!scope.arguments) {
        fail("attribute \"{}\" refers to another, outside a function", attribute.name);
      } else if (scope.arguments->contains(attribute.refers_to)) {
        step.attributes.push_back({attribute.name, scope.arguments->at(attribute.refers_to)});
      }
    }
  }

  int64_t opset_of(const std::string& domain, const Opsets& opsets) const {
    if (opsets.contains(domain)) return opsets.at(domain);
    if (model_.opsets.contains(domain)) return model_.opsets.at(domain);
    // The other domain that we know has one version, and optimisers forget to import it.
    if (domain.empty()) fail("the model does not import the standard opset");
    return 1;
  }

  void expand(Step& step, const SourceFunction& function, int depth) {
    const SourceGraph& body = function.body;
    if (step.inputs.size() > body.inputs.size() || step.outputs.size() > body.outputs.size()) {
      fail("the function has {} inputs and {} outputs, found {} and {}", body.inputs.size(),
           body.outputs.size(), step.inputs.size(), step.outputs.size());
    }
    std::unordered_map<std::string_view, const AttributeValue*> arguments;
    for (const auto& [name, value] : step.attributes) arguments.emplace(name, value);
    for (const Attribute& attribute : function.defaults) {
      count_name(attribute.name);
      arguments.emplace(attribute.name, &attribute.value);
    }
    Scope scope{nullptr, &function.opsets, &arguments, depth};
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      define(scope, body.inputs[index], index < step.inputs.size() ? step.inputs[index] : kNoSlot);
    }
    step.blocks.push_back(link_block(body, scope));
  }

  const SourceModel& model_;
  Slot next_slot_ = 0;
  size_t nodes_ = 0, names_ = 0;
};

}  // namespace

LinkedModel link(const SourceModel& model) {
  refuse_unsupported_operators(model);
  NodeCounter(model).count(model.graph, 1);
  return Linker(model).link_model();
}

}  // namespace ingot
