// Lowers Reduce, Scan and Softmax.
#include <array>

#include "ops/along_axis.h"
#include "ops/cuda/kernels/lines.h"
#include "ops/cuda/planner.h"

namespace ingot::cuda {
namespace {

// Lines::Job begins with the reductions, in their order.
static_assert(static_cast<int>(Lines::Job::arg_max) == static_cast<int>(Reduction::arg_max));

int64_t reduce_nothing(Reduction reduction, DType type) {
  const Tensor result = Tensor::zeros(DType::i64, {1});
  Reduce{reduction, 0}.evaluate(std::array{Tensor::zeros(type, {0})}, result, {});
  return result.get<int64_t>(0);
}

}  // namespace

Lowered lower_lines(Planner& planner, Value node) {
  Lines job{};
  int axis = 0;
  if (const auto* reduce = node->as<Reduce>()) {
    job = {.job = static_cast<Lines::Job>(reduce->reduction),
           .of_no_integers = reduce_nothing(reduce->reduction, node->type)};
    axis = reduce->axis;
  } else if (const auto* scan = node->as<Scan>()) {
    job = {.job = Lines::Job::scan, .exclusive = scan->exclusive, .reverse = scan->reverse};
    axis = scan->axis;
  } else if (const auto* softmax = node->as<Softmax>()) {
    job.job = softmax->logarithm ? Lines::Job::log_softmax : Lines::Job::softmax;
    axis = softmax->axis;
  } else {
    return {};
  }
  require_kernel_type(node->inputs[0]->type);
  const std::span<const Dim> shape = node->inputs[0]->shape;
  const Dim outer = product(shape.first(axis)), inner = product(shape.subspan(axis + 1));
  job.contiguous = inner == 1;
  job.outer = planner.size(outer);
  job.length = planner.size(shape[axis]);
  job.inner = planner.size(inner);
  planner.add_step([job, input = planner.read(node->inputs[0]), result = planner.write_either(node),
                    lines = planner.size(outer * inner)](const Frame& frame) {
    Lines bound = job;
    bound.input = frame.operand(input);
    bound.result = frame.operand(result);
    launch(frame.queue, bound, frame.sizes.bound(lines), frame.sizes.bound(job.length));
  });
  return "lines";
}

}  // namespace ingot::cuda
