// The least that a planner does: build again until nothing more needs specialising.
#include "tests/loader/lowered.h"

#include <set>

#include "runtime/reference.h"

namespace ingot {

std::unique_ptr<Graph> lower_for(const OnnxModel& model, const std::vector<Tensor>& inputs) {
  Facts facts;
  std::vector<Shape> shapes;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const auto& declared = model.inputs().at(index).shape;
    Shape& shape = shapes.emplace_back();
    for (const int64_t size : inputs[index].shape) {
      const size_t axis = shape.size();
      const bool fixed = declared && axis < declared->size() && (*declared)[axis].value == size;
      shape.push_back(fixed ? size : facts.add_symbol("", size));
    }
  }
  std::set<std::string> constants;
  while (true) {
    auto graph = std::make_unique<Graph>();
    graph->facts = facts;
    Builder builder(*graph);
    Values values;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const std::string& name = model.inputs()[index].name;
      Shape shape = shapes[index];
      for (Dim& size : shape) size = facts.resolve(size);
      values.push_back(graph->add_input(name, inputs[index].type, shape));
      if (constants.contains(name)) values.back() = builder.constant(inputs[index]);
    }
    values.resize(model.inputs().size());
    try {
      graph->outputs = model.lower(builder, values);
      graph->prune();
      return graph;
    } catch (const Respecialise& request) {
      constants.insert(request.constant_inputs.begin(), request.constant_inputs.end());
      facts = graph->facts;
      facts.restart();
    }
  }
}

std::vector<Tensor> run_by_reference(const OnnxModel& model, const std::vector<Tensor>& inputs) {
  const auto graph = lower_for(model, inputs);
  return evaluate_reference(*graph, inputs, graph->facts.examples());
}

}  // namespace ingot
