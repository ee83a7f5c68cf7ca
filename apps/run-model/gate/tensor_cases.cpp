// Runs recorded inputs, and compares the outputs and any inner tensors.
#include "gate/tensor_cases.h"

#include <algorithm>

#include "commands/inner_tensors.h"
#include "io/console.h"
#include "io/tensor_files.h"

namespace run_model {
namespace {

namespace fs = std::filesystem;
using ingot::InnerTensor, ingot::NamedTensors, ingot::Port, ingot::Tensor, ingot::Tolerance;
using ingot::Type;

struct Folder {
  Path path;
  std::vector<std::string> data_sets;
};

std::vector<std::string> subfolders(const Path& folder, std::string_view prefix) {
  std::vector<std::string> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with(prefix)) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

std::vector<Folder> find_folders(const std::vector<Path>& given) {
  std::vector<Folder> folders;
  const auto add = [&](const Path& folder) {
    std::vector<std::string> data_sets = subfolders(folder, "test_data_set_");
    if (data_sets.empty()) return false;
    folders.push_back({folder, std::move(data_sets)});
    return true;
  };
  for (const Path& folder : given) {
    if (!fs::is_directory(folder)) {
      fail("{}: no such folder; a model's file needs --expect or --record", folder.string());
    }
    if (add(folder)) continue;
    if (std::ranges::count_if(subfolders(folder, ""), add) == 0) {
      fail("{}: no test_data_set_* folders to check, and no --expect", folder.string());
    }
  }
  return folders;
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

Faults output_faults(const std::vector<Port>& ports, const std::vector<Tensor>& outputs,
                     const NamedTensors& expected, const Tolerance& tolerance) {
  Faults faults;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto reference = expected.find(ports[i].name);
    const std::optional<std::string> fault =
        reference == expected.end() ? "no value is recorded"
                                    : compare(outputs[i], reference->second, tolerance).fault;
    if (fault) faults.push_back(fmt::format("output \"{}\": {}", ports[i].name, *fault));
  }
  return faults;
}

// NumPy has no bfloat16, so a file holds float32 in its place.
Tensor as_type(const Tensor& recorded, Type type) {
  const bool widened = type == Type::bfloat16 && recorded.type() == Type::float32;
  return widened ? recorded.convert(type) : recorded;
}

// Removes the ports' tensors from `rest`.
NamedTensors tensors_of(const std::vector<Port>& ports, const NamedTensors& recorded,
                        NamedTensors& rest) {
  NamedTensors tensors;
  for (const Port& port : ports) {
    const auto found = recorded.find(port.name);
    if (found != recorded.end()) tensors[port.name] = as_type(found->second, port.type);
    rest.erase(port.name);
  }
  return tensors;
}

std::vector<InnerTensor> trace_by_name(const ingot::Model& model, const NamedTensors& inputs,
                                       const NamedTensors& wanted) {
  if (wanted.empty()) return {};
  std::vector<std::string> names;
  for (const auto& [name, tensor] : wanted) names.push_back(name);
  std::vector<InnerTensor> inner = ingot::Tracer(model, names).run(inputs);
  std::erase_if(inner, [&](const InnerTensor& each) { return !wanted.contains(each.name); });
  return inner;
}

// Later tensors follow from the first that differs, so only that one is described.
void add_inner_faults(const std::vector<InnerTensor>& inner, NamedTensors expected,
                      Tolerance tolerance, Faults& faults) {
  tolerance.nan_matches_nan = true;  // a graph may make one, and then replace it
  size_t differing = 0;
  std::string first;
  for (const InnerTensor& each : inner) {
    const Tensor reference = as_type(expected.extract(each.name).mapped(), each.tensor.type());
    const auto fault = compare(each.tensor, reference, tolerance).fault;
    if (fault && differing++ == 0) first = fmt::format("{}: {}", describe(each), *fault);
  }
  // The narrow levels promise nothing of inner tensors, which then only explain a wrong output.
  const bool is_narrow = tolerance.promise && tolerance.promise != ingot::Precision::exact;
  if (differing > 0 && (!is_narrow || !faults.empty())) {
    faults.push_back(
        fmt::format("{} of {} inner tensors differ, first at {}", differing, inner.size(), first));
  }
  if (expected.empty()) return;
  faults.push_back(
      fmt::format("\"{}\" is recorded, but the model has no such input, output or inner tensor{}",
                  expected.begin()->first,
                  expected.size() > 1 ? fmt::format(", nor {} others", expected.size() - 1) : ""));
}

void write_case(const std::vector<Port>& ports, const NamedTensors& inputs,
                const std::vector<Tensor>& outputs, const std::vector<InnerTensor>& inner,
                OutputFile& file) {
  TensorList tensors(inputs.begin(), inputs.end());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (compare(outputs[i], outputs[i]).fault) {
      fail("output \"{}\" holds NaN, which no check would pass", ports[i].name);
    }
    tensors.emplace_back(ports[i].name, outputs[i]);
  }
  for (const InnerTensor& each : inner) tensors.emplace_back(each.name, each.tensor);
  write_npz(file, tensors);
}

}  // namespace

void check_folders(const std::vector<Path>& folders, const ingot::ModelOptions& options,
                   const Tolerance& tolerance, Report& report) {
  for (const auto& [folder, data_sets] : find_folders(folders)) {
    auto next = data_sets.begin();
    try {
      const ingot::Model model(folder, options);
      ingot::Session session(model);
      for (; next != data_sets.end(); ++next) {
        const NamedTensors inputs = read_tensors(*next, "input", model.inputs());
        const NamedTensors expected = read_tensors(*next, "output", model.outputs());
        const auto& outputs = *within(*next, [&] { return &session.run(inputs); });
        report.add(folder, *next, output_faults(model.outputs(), outputs, expected, tolerance));
      }
    } catch (const ingot::Error& error) {
      report.refuse(folder, {next, data_sets.end()}, error.what());
    }
  }
}

void check_npz(const ingot::Model& model, const Path& path, const Tolerance& tolerance,
               Report& report, OutputFile* record) {
  const NamedTensors recorded = read_npz(path);
  if (recorded.empty()) return report.add(path, path, {"it holds no tensors"});
  NamedTensors rest = recorded;
  const NamedTensors inputs = tensors_of(model.inputs(), recorded, rest);
  const NamedTensors expected = tensors_of(model.outputs(), recorded, rest);

  ingot::Session session(model);
  const auto& outputs = *within(path.string(), [&] { return &session.run(inputs); });
  const std::vector<InnerTensor> inner = trace_by_name(model, inputs, rest);
  Faults faults = output_faults(model.outputs(), outputs, expected, tolerance);
  add_inner_faults(inner, std::move(rest), tolerance, faults);
  if (record != nullptr) write_case(model.outputs(), inputs, outputs, inner, *record);
  report.add(path, path, faults);
}

void record_npz(const ingot::Model& model, const NamedTensors& inputs,
                const std::vector<std::string>& patterns, OutputFile& file) {
  ingot::Session session(model);
  const std::vector<Tensor>& outputs = session.run(inputs);
  write_case(model.outputs(), inputs, outputs, dump(model, inputs, patterns), file);
}

}  // namespace run_model
