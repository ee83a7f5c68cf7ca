// Selects and names inner tensors.
#include "commands/inner_tensors.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "io/console.h"

namespace run_model {

std::vector<ingot::InnerTensor> dump(const ingot::Model& model, const ingot::NamedTensors& inputs,
                                     const std::vector<std::string>& patterns) {
  if (patterns.empty()) return {};
  std::vector<ingot::InnerTensor> tensors = ingot::Tracer(model, patterns).run(inputs);
  if (tensors.empty()) fail_on_no_match(patterns);
  const std::vector<ingot::Port> outputs = model.outputs();
  std::erase_if(tensors, [&](const ingot::InnerTensor& each) {
    return std::ranges::count(outputs, each.name, &ingot::Port::name) > 0;
  });
  return tensors;
}

void fail_on_no_match(const std::vector<std::string>& patterns) {
  fail("--dump: no tensor or node matches \"{}\"; --dump '*' gives them all",
       fmt::join(patterns, "\" or \""));
}

std::string describe(const ingot::InnerTensor& tensor) {
  return fmt::format(R"(node "{}" ({}), tensor "{}")", tensor.node, tensor.operation, tensor.name);
}

}  // namespace run_model
