// Shape rule and reference evaluation of LayerNorm.
#include "ops/layer_norm.h"

#include <Eigen/Core>

#include "runtime/error.h"

namespace ingot {

std::string LayerNorm::attributes() const {
  return std::format("{}epsilon={}{}{}", centred ? "" : "rms ", epsilon, has_gamma ? " gamma" : "",
                     has_beta ? " beta" : "");
}

TensorType LayerNorm::infer(const Values& inputs, Facts& facts) const {
  require_inputs(inputs, 1 + has_gamma + has_beta);
  const Value x = inputs[0];
  require_float(x);
  require_axis(x, 0);
  for (size_t i = 1; i < inputs.size(); ++i) {
    require_same_type(x, inputs[i]);
    require_shape(inputs[i], {x->shape.back()}, "gamma and beta", facts);
  }
  return {x->type, x->shape};
}

void LayerNorm::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  const int64_t width = result.shape.back();
  Eigen::ArrayXd row(width);
  for (int64_t start = 0, count = result.count(); start < count; start += width) {
    for (int64_t i = 0; i < width; ++i) row[i] = inputs[0].get<double>(start + i);
    if (centred) row -= row.mean();
    row /= std::sqrt(row.square().mean() + epsilon);
    for (int64_t i = 0; i < width; ++i) {
      const double gamma = has_gamma ? inputs[kGammaInput].get<double>(i) : 1;
      const double beta = has_beta ? inputs[beta_input()].get<double>(i) : 0;
      result.set(start + i, row[i] * gamma + beta);
    }
  }
}

}  // namespace ingot
