// Runs an operator that has no kernel by its reference evaluation, with copies each way.
#include "ops/cuda/planner.h"
#include "runtime/error.h"
#include "runtime/reference.h"

namespace ingot::cuda {
namespace {

struct HostValue {
  Value value;
  BufferId buffer;  // kNoBuffer for a static value, which is in `all` from the start
  Tensor all;       // every sequence's elements

  void allocate(const Frame& frame) {
    all = Tensor::zeros(value->type, {frame.sizes.total(frame.operand(buffer).start)});
  }
  Tensor part(const Frame& frame, size_t sequence) const {
    const int64_t start = frame.sizes.at(frame.operand(buffer).start, sequence);
    return {value->type, evaluate(value->shape, frame.sequences[sequence].bindings),
            all.data + start * size_of(value->type)};
  }
};

void run_on_host(const Frame& frame, std::vector<HostValue> inputs, HostValue result) {
  const Stream& stream = frame.workspace.stream;
  for (HostValue& input : inputs) {
    if (input.buffer == kNoBuffer) continue;
    input.allocate(frame);
    stream.copy(input.all.data, frame.data(input.buffer), input.all.bytes().size());
  }
  stream.wait();
  result.allocate(frame);
  std::vector<Tensor> parts(inputs.size());
  for (size_t s = 0; s < frame.sequences.size(); ++s) {
    for (size_t i = 0; i < inputs.size(); ++i) parts[i] = inputs[i].part(frame, s);
    result.value->op->evaluate(parts, result.part(frame, s), frame.sequences[s].bindings);
  }
  stream.copy(frame.data(result.buffer), result.all.data, result.all.bytes().size());
  stream.wait();
}

}  // namespace

void lower_on_host(Planner& planner, Value node) {
  std::vector<HostValue> inputs;
  for (const Value input : node->inputs) {
    inputs.push_back(input->is_static ? HostValue{input, kNoBuffer, evaluate_static(input)}
                                      : HostValue{input, planner.read(input)});
  }
  planner.visit_host();
  planner.add_step([inputs, result = HostValue{node, planner.write(node)}](const Frame& frame) {
    in_context([&] { return result.value->describe(); },
               [&] { run_on_host(frame, inputs, result); });
  });
}

}  // namespace ingot::cuda
