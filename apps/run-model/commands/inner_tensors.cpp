// Selects and names inner tensors.
#include "commands/inner_tensors.h"

#include <fnmatch.h>

#include <algorithm>

#include "io/console.h"

namespace run_model {

std::vector<ingot::InnerTensor> dump(const ingot::Model& model, const ingot::NamedTensors& inputs,
                                     const std::vector<std::string>& patterns) {
  if (patterns.empty()) return {};
  std::vector<ingot::InnerTensor> tensors = ingot::Tracer(model, patterns).run(inputs);
  require_matches(patterns, tensors);
  const std::vector<ingot::Port> outputs = model.outputs();
  std::erase_if(tensors, [&](const ingot::InnerTensor& each) {
    return std::ranges::count(outputs, each.name, &ingot::Port::name) > 0;
  });
  return tensors;
}

void require_matches(const std::vector<std::string>& patterns,
                     const std::vector<ingot::InnerTensor>& tensors) {
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) {
      return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    const auto is_selected = [&](const auto& each) {
      return matches(each.name) || matches(each.node);
    };
    if (std::ranges::any_of(tensors, is_selected)) continue;
    fail("--dump: no tensor or node matches \"{}\"; --dump '*' gives them all", pattern);
  }
}

std::string describe(const ingot::InnerTensor& tensor) {
  return fmt::format(R"(node "{}" ({}), tensor "{}")", tensor.node, tensor.operation, tensor.name);
}

}  // namespace run_model
