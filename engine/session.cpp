// Binds tensors to a plan, and finds memory for the outputs.
#include "engine/session.h"

#include <algorithm>

namespace ingot {

const std::vector<Tensor>& Session::run(InputTensors inputs) {
  const auto plan = executor_.model().plan_for(inputs, bindings_);
  plan->gather_inputs(inputs, input_data_);

  // The inputs may be the last run's handles, so those stay as they are until this run is over.
  const Values& outputs = plan->graph.outputs;
  spare_outputs_.resize(outputs.size());
  output_data_.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    output_data_.push_back(spare_outputs_[i].prepare(outputs[i], bindings_));
  }
  const Sequence whole{bindings_};
  executor_.run(plan, {std::span(&whole, 1), input_data_, output_data_});

  outputs_.resize(outputs.size());
  capacities_.resize(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::swap(outputs_[i], spare_outputs_[i].tensor);
    std::swap(capacities_[i], spare_outputs_[i].capacity);
  }
  return outputs_;
}

void* Session::Spare::prepare(Value output, Bindings bindings) {
  tensor.type = output->type;
  tensor.shape.clear();
  for (const Dim& size : output->shape) tensor.shape.push_back(size.evaluate(bindings));
  const size_t bytes = tensor.count() * size_of(tensor.type);
  if (tensor.owner.use_count() != 1 || bytes > capacity) {
    // With room to spare, since a present grows at every step.
    const size_t wanted = bytes > capacity ? std::max(bytes, capacity + capacity / 2) : bytes;
    const Tensor memory = Tensor::zeros(DType::u8, {static_cast<int64_t>(wanted)});
    tensor.data = memory.data;
    tensor.owner = memory.owner;
    capacity = wanted;
  }
  return tensor.data;
}

}  // namespace ingot
