// `run`: tensors in, tensors out.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "arguments.h"
#include "commands/inner_tensors.h"
#include "io/console.h"
#include "io/tensor_files.h"

namespace run_model {
namespace {

std::string statistics(const ingot::Tensor& tensor) {
  if (tensor.count() == 0) return "empty";
  const ingot::Tensor wide = tensor.convert(ingot::Type::float64);
  const std::span values(wide.data<double>(), wide.count());
  const auto nans = std::ranges::count_if(values, [](double value) { return std::isnan(value); });
  if (nans > 0) return fmt::format("{} of {} are NaN", nans, values.size());
  const auto [least, most] = std::ranges::minmax(values);
  const double mean = std::reduce(values.begin(), values.end()) / values.size();
  return fmt::format("min {:.6g}, max {:.6g}, mean {:.6g}", least, most, mean);
}

}  // namespace

Status execute(const RunArguments& arguments) {
  std::optional<OutputFile> file;
  if (arguments.output) {
    if (arguments.output->extension() == ".npy") {
      fail("{}: `run` writes an .npz file, with every output", arguments.output->string());
    }
    file.emplace(*arguments.output);
  }
  const ingot::Model model = arguments.model.load();
  const ingot::NamedTensors inputs = read_inputs(arguments.inputs, model);
  ingot::Session session(model);
  const std::vector<ingot::Tensor>& outputs = session.run(inputs);
  TensorList tensors;
  for (const ingot::InnerTensor& inner : dump(model, inputs, arguments.dump)) {
    tensors.emplace_back(inner.name, inner.tensor);
  }
  for (size_t i = 0; const ingot::Port& port : model.outputs()) {
    tensors.emplace_back(port.name, outputs[i++]);
  }
  if (file) {
    write_npz(*file, tensors);
    return kDone;
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, tensor] : tensors) {
    rows.push_back({name, name_of(tensor.type()), to_string(tensor.shape()), statistics(tensor)});
  }
  print_table(rows);
  return kDone;
}

}  // namespace run_model
