// Shape rule and reference evaluation of Rotary.
#include "ops/rotary.h"

#include "runtime/error.h"
#include "runtime/view.h"

namespace ingot {

TensorType Rotary::infer(const Values& inputs, Facts& facts) const {
  require_inputs(inputs, 3);
  const Value x = inputs[0];
  for (const Value input : inputs) {
    require_axis(input, 0);
    const Dim& width = input->shape.back();
    if (input->type != DType::f32 || width != x->shape.back() || facts.pin(width) % 2 != 0 ||
        broadcast_shapes(x->shape, input->shape, facts) != x->shape) {
      fail("cannot rotate {} by {} {}", facts.describe(x->shape), name_of(input->type),
           facts.describe(input->shape));
    }
  }
  return {x->type, x->shape};
}

void Rotary::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const Shape shape = to_shape(result.shape);
  Odometer cos(View::broadcast(to_shape(inputs[1].shape), shape), {});
  Odometer sin(View::broadcast(to_shape(inputs[2].shape), shape), {});
  const Tensor& x = inputs[0];
  const int64_t half = distance(result.shape.back());
  for (int64_t i = 0; i < cos.count(); ++i, cos.advance(), sin.advance()) {
    const double turned = i / half % 2 == 0 ? -x.get<double>(i + half) : x.get<double>(i - half);
    result.set(i, x.get<double>(i) * inputs[1].get<double>(cos.position()) +
                      turned * inputs[2].get<double>(sin.position()));
  }
}

}  // namespace ingot
