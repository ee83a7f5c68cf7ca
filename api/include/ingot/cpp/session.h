// Runs a model on tensors.
#pragma once

#include <algorithm>
#include <map>

#include "ingot/cpp/model.h"
#include "ingot/cpp/profiler.h"

namespace ingot {
inline namespace v1 {

using NamedTensors = std::map<std::string, Tensor>;

namespace detail {

inline size_t index_of(const std::vector<Port>& ports, const std::string& name) {
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return port.name == name; });
  if (found != ports.end()) return found - ports.begin();
  std::string message = "the model has no input \"" + name + "\"; it takes";
  for (const Port& port : ports) message.append(" \"").append(port.name).append("\"");
  throw Error(ports.empty() ? message + " none" : message);
}

inline void order_inputs(const std::vector<Port>& ports, const NamedTensors& inputs,
                         std::vector<const ingot_tensor*>& handles) {
  handles.assign(ports.size(), nullptr);
  for (const auto& [name, tensor] : inputs) handles[index_of(ports, name)] = tensor.handle();
}

}  // namespace detail

class Session {
 public:
  explicit Session(const Model& model)
      : handle_(detail::create(ingot_session_free, ingot_session_create, model.handle())),
        ports_(model.inputs()),
        output_handles_(model.outputs().size()),
        outputs_(output_handles_.size()) {}

  // These return the model's outputs, in order. The next run reuses their memory, unless a copy of
  // the Tensor keeps it.
  const std::vector<Tensor>& run(const NamedTensors& inputs) {
    detail::order_inputs(ports_, inputs, input_handles_);
    return run_handles();
  }
  // Takes a tensor for each of the model's inputs.
  const std::vector<Tensor>& run_in_order(const std::vector<Tensor>& inputs) {
    input_handles_.clear();
    for (const Tensor& tensor : inputs) input_handles_.push_back(tensor.handle_);
    return run_handles();
  }

  Profiler profiler() { return Profiler(ingot_session_profiler(handle_.get())); }

 private:
  const std::vector<Tensor>& run_handles() {
    for (Tensor& output : outputs_) output.handle_ = nullptr;
    detail::check(ingot_session_run(handle_.get(), input_handles_.data(), input_handles_.size(),
                                    output_handles_.data(), output_handles_.size()));
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].handle_ = output_handles_[i];
    return outputs_;
  }

  detail::Handle<ingot_session> handle_;
  std::vector<Port> ports_;
  std::vector<const ingot_tensor*> input_handles_, output_handles_;
  std::vector<Tensor> outputs_;
};

}  // namespace v1
}  // namespace ingot
