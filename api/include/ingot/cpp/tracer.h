// Gives the tensors inside a model, under their names in the ONNX file.
#pragma once

#include "ingot/cpp/session.h"

namespace ingot {
inline namespace v1 {

struct InnerTensor {
  std::string name, node, operation;
  bool fused_away;  // so it was computed apart, from the nearest tensors that the plan does hold
  Tensor tensor;
};

class Tracer {
 public:
  // A pattern is a tensor's name, or a shell pattern for its name or its node's. Only its own name
  // selects a constant. With no patterns: the float tensors that the fused plan itself computes.
  explicit Tracer(const Model& model, const std::vector<std::string>& patterns = {})
      : handle_(create(model, patterns)), ports_(model.inputs()) {}

  // These return the tensors in the order of evaluation. This one computes as a Session does.
  std::vector<InnerTensor> run(const NamedTensors& inputs) {
    std::vector<const ingot_tensor*> handles;
    detail::order_inputs(ports_, inputs, handles);
    return call(ingot_tracer_run, handles.data(), handles.size());
  }
  // Computes as the text jobs do. The text is cut to the model's positions.
  std::vector<InnerTensor> run_text(std::string_view text) {
    return call(ingot_tracer_run_text, detail::view(text));
  }

 private:
  static detail::Handle<ingot_tracer> create(const Model& model,
                                             const std::vector<std::string>& patterns) {
    std::vector<ingot_text> views;
    return detail::create(ingot_tracer_free, ingot_tracer_create, model.handle(),
                          detail::view_each(patterns, views), patterns.size());
  }

  template <class Function, class... Arguments>
  std::vector<InnerTensor> call(Function function, const Arguments&... arguments) {
    const ingot_inner_tensor* first = nullptr;
    size_t count = 0;
    detail::check(function(handle_.get(), arguments..., &first, &count));
    std::vector<InnerTensor> tensors;
    for (const ingot_inner_tensor* each = first; each != first + count; ++each) {
      tensors.push_back(
          {each->name, each->node, each->operation, each->fused_away, Tensor::share(each->tensor)});
    }
    return tensors;
  }

  detail::Handle<ingot_tracer> handle_;
  std::vector<Port> ports_;
};

}  // namespace v1
}  // namespace ingot
