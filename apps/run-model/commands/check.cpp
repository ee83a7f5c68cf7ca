// `check`: runs folders in the layout of ONNX's test data, and compares the outputs.
#include <algorithm>

#include "arguments.h"
#include "commands/comparison.h"
#include "io/console.h"

namespace run_model {
namespace {

namespace fs = std::filesystem;
using ingot::NamedTensors, ingot::Port, ingot::Tensor;

struct Case {
  Path folder;
  std::vector<Path> data_sets;
};

struct Tally {
  size_t passed = 0, differed = 0, refused = 0;
};

std::vector<Path> subfolders(const Path& folder, std::string_view prefix) {
  std::vector<Path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with(prefix)) {
      found.push_back(entry);
    }
  }
  std::ranges::sort(found);
  return found;
}

// Each folder is a case, or holds cases.
std::vector<Case> find_cases(const std::vector<Path>& folders) {
  std::vector<Case> cases;
  const auto add = [&](const Path& folder) {
    std::vector<Path> data_sets = subfolders(folder, "test_data_set_");
    if (data_sets.empty()) return false;
    cases.push_back({folder, std::move(data_sets)});
    return true;
  };
  for (const Path& folder : folders) {
    if (!fs::is_directory(folder)) fail("{}: no such folder", folder.string());
    if (add(folder)) continue;
    if (std::ranges::count_if(subfolders(folder, ""), add) == 0) {
      fail("{}: no test_data_set_* folders to check", folder.string());
    }
  }
  return cases;
}

// A file goes to the port that its tensor names, or else to the one that its number counts to.
NamedTensors read_tensors(const Path& data_set, std::string_view role,
                          const std::vector<Port>& ports) {
  std::vector<Port> numbered = ports;
  std::ranges::stable_partition(numbered, [](const Port& port) { return !port.has_default; });
  NamedTensors tensors;
  for (size_t number = 0;; ++number) {
    const Path file = data_set / fmt::format("{}_{}.pb", role, number);
    if (!fs::exists(file)) return tensors;
    if (number >= ports.size()) fail("{}: the model has {} {}s", file.string(), number, role);
    auto [name, tensor] = Tensor::load_proto(file);
    if (std::ranges::count(ports, name, &Port::name) == 0) name = numbered[number].name;
    tensors[name] = std::move(tensor);
  }
}

bool passes(const ingot::Model& model, ingot::Session& session, const Path& data_set,
            const Tolerance& tolerance) {
  const std::vector<Port> ports = model.outputs();
  const NamedTensors inputs = read_tensors(data_set, "input", model.inputs());
  const NamedTensors expected = read_tensors(data_set, "output", ports);
  const auto& outputs = *within(data_set.string(), [&] { return &session.run(inputs); });
  bool passed = true;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto reference = expected.find(ports[i].name);
    const std::optional<std::string> difference =
        reference == expected.end() ? "no value is recorded"
                                    : find_difference(outputs[i], reference->second, tolerance);
    if (!difference) continue;
    passed = false;
    print_line("FAILED {}: output \"{}\": {}", printable(data_set.string()),
               printable(ports[i].name), *difference);
  }
  return passed;
}

// Bad input fails what is left of the case, and the other cases go on.
void check(const Case& each, const ingot::ModelOptions& options, const Tolerance& tolerance,
           Tally& tally) {
  size_t left = each.data_sets.size();
  try {
    const ingot::Model model(each.folder, options);
    ingot::Session session(model);
    for (const Path& data_set : each.data_sets) {
      ++(passes(model, session, data_set, tolerance) ? tally.passed : tally.differed);
      --left;
    }
  } catch (const ingot::Error& error) {
    report_error(error.what());
    tally.refused += left;
  }
  flush_results();
}

}  // namespace

Status execute(const CheckArguments& arguments) {
  Tolerance tolerance;
  tolerance.relative = arguments.rtol.value_or(tolerance.relative);
  tolerance.absolute = arguments.atol.value_or(tolerance.absolute);
  if (!arguments.rtol && !arguments.atol) tolerance.promise = arguments.options.precision;
  const std::vector<Case> cases = find_cases(arguments.folders);
  Tally tally;
  for (const Case& each : cases) check(each, arguments.options, tolerance, tally);
  if (cases.size() > 1 || tally.refused == 0) {
    print_line("{} passed, {} failed", tally.passed, tally.differed + tally.refused);
  }
  if (tally.refused > 0) return kBadInput;
  return tally.differed > 0 ? kComparisonFailed : kDone;
}

}  // namespace run_model
