// Lowers MatMul and LayerNorm. A norm that follows a linear layer shares its last kernel.
#include <algorithm>
#include <limits>

#include "ops/cuda/kernels/products.h"
#include "ops/cuda/planner.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kMostFewRows = 32;
static_assert(kMostFewRows >= FewRows::kMaxNormRows);

// Whether the last axis suits the kernels on rows.
bool has_fixed_width(Value value) {
  const Dim& width = value->shape.back();
  return value->type == DType::f32 && width.is_constant() && width.constant_term() > 0 &&
         width.constant_term() < std::numeric_limits<int>::max() / 4;
}

int width_of(Value value) { return value->shape.back().constant_term(); }
Dim rows_of(Value value) { return product(std::span(value->shape).first(value->rank() - 1)); }

bool is_linear(Value node) {
  return !node->is_static && is_linear_layer(node) && has_fixed_width(node) &&
         has_fixed_width(node->inputs[0]);
}

// Null if the node is a LayerNorm that the kernels can compute.
const char* norm_refusal(Value node) {
  if (node->type != DType::f32) return "types other than float32";
  if (!has_fixed_width(node)) return "rows without a fixed width";
  const bool fixed = std::ranges::all_of(std::span(node->inputs).subspan(1), &Node::is_static);
  return fixed ? nullptr : "a computed gamma or beta";
}

struct ResultBuffers {
  BufferId singles = kNoBuffer, halves = kNoBuffer;

  RowsResult in(const Frame& frame) const {
    return {frame.data<float>(singles), frame.data(halves)};
  }
};

ResultBuffers write_what_is_read(Planner& planner, Value node) {
  return {planner.is_read(node) ? planner.write(node) : kNoBuffer, planner.write_halves(node)};
}

struct NormStep {
  LayerNorm op;
  BufferId gamma = kNoBuffer, beta = kNoBuffer;
  ResultBuffers result;
  bool is_shared;

  // Whether the linear layer after it computes it, in this batch.
  bool is_left_to_reader(const Frame& frame, int64_t rows) const {
    return is_shared && rows <= FewRows::kMaxNormRows && !frame.probing;
  }
  Norm in(const Frame& frame) const {
    return {op.epsilon, op.centred, frame.data<float>(gamma), frame.data<float>(beta),
            result.in(frame)};
  }
  void enqueue(const Frame& frame, BufferId source, int64_t rows, int width) const {
    if (is_left_to_reader(frame, rows)) return;
    launch(frame.queue,
           Rows{frame.data(source), DType::f32, width, rows, {.width = width}, in(frame)});
  }
};

NormStep plan_norm(Planner& planner, Value node) {
  const LayerNorm& op = *node->as<LayerNorm>();
  return {op, op.has_gamma ? planner.read(node->inputs[LayerNorm::kGammaInput]) : kNoBuffer,
          op.has_beta ? planner.read(node->inputs[op.beta_input()]) : kNoBuffer,
          write_what_is_read(planner, node), planner.is_shared(node)};
}

struct LinearStep {
  MatMul op;
  Size rows;
  int width;
  BufferId input, weights, residual;
  ResultBuffers result;
  std::optional<NormStep> norm;

  // On cuBLASLt. It writes `product`, and a kernel on rows does whatever is left.
  Gemm::Form form;
  BufferId product, product_bias;
  bool product_is_result;

  // On few rows. `sum` is what the norm then reads.
  int64_t most_few_rows;
  BufferId bias, sum;
  std::optional<NormStep> prologue;
  BufferId prologue_input;

  Epilogue epilogue(const Frame& frame) const {
    return {op.activation, op.gated, frame.data<float>(residual), width, result.in(frame)};
  }

  void on_few_rows(const Frame& frame, int count) const {
    FewRows job{frame.data(input),
                frame.data(weights),
                frame.data<float>(bias),
                count,
                static_cast<int>(form.depth),
                op.scale,
                epilogue(frame)};
    if (norm) job.epilogue.result.singles = frame.data<float>(sum);
    if (prologue && prologue->is_left_to_reader(frame, count)) {
      job.input = frame.data(prologue_input);
      job.norm = prologue->in(frame);
    }
    launch(frame.queue, job);
    if (norm) norm->enqueue(frame, sum, count, width);
  }

  void on_blas(const Frame& frame, int64_t count) const {
    Gemm gemm{form,
              op.scale,
              frame.data(input),
              frame.data(weights),
              frame.data(product_bias),
              frame.data(residual),
              frame.data(product)};
    gemm.form.rows = count;
    frame.workspace.blas.multiply(frame.workspace.stream, gemm);
    if (product_is_result) return;
    Rows rest{gemm.result, form.result_type, form.outputs,
              count,       epilogue(frame),  norm ? norm->in(frame) : Norm{}};
    if (form.activation != Activation::none) rest.epilogue.activation = Activation::none;
    if (norm && norm->is_left_to_reader(frame, count)) {
      rest.epilogue.result.singles = frame.data<float>(sum);
      rest.norm = {};
    }
    launch(frame.queue, rest);
  }

  void operator()(const Frame& frame) const {
    const int64_t count = frame.sizes.bound(rows);
    if (count == 0) return;
    if (count <= most_few_rows && !frame.probing) return on_few_rows(frame, count);
    on_blas(frame, count);
  }
};

// Shares the epilogue out between cuBLASLt and the kernel after it.
void plan_product(Planner& planner, Value node, LinearStep& step) {
  const MatMul& op = step.op;
  Gemm::Form& form = step.form;
  const bool only_halves = step.result.singles == kNoBuffer;
  const bool one_copy = only_halves || step.result.halves == kNoBuffer;
  // Logits and other final results are too large to be rounded to f16 on their way.
  const bool in_halves = form.arithmetic == Arithmetic::f16 &&
                         (step.norm ? op.has_residual : only_halves && !op.has_residual);
  form.result_type = in_halves ? DType::f16 : DType::f32;
  // cuBLASLt's GELU is the tanh form, with a tanh that only `high` can afford.
  if (form.arithmetic == Arithmetic::f16 && !op.gated) {
    if (op.activation == Activation::relu || op.activation == Activation::gelu_tanh)
      form.activation = op.activation;
  }
  // Its fast kernels need aligned rows.
  form.outputs = round_up(width_of(node->inputs[1]), kChunk);
  const bool fits_result =
      !step.norm && one_copy && form.outputs == step.width && !op.gated && in_halves == only_halves;
  const bool activated = op.activation == Activation::none || form.activation != Activation::none;
  form.has_residual = op.has_residual && fits_result && op.activation == Activation::none;
  step.product_is_result = fits_result && activated && form.has_residual == op.has_residual;
  step.product = !fits_result  ? planner.scratch(rows_of(node) * form.outputs, form.result_type)
                 : only_halves ? step.result.halves
                               : step.result.singles;
}

// Takes on the norm before the layer, unless so many blocks would repeat it that this costs more.
void plan_prologue(Planner& planner, Value node, LinearStep& step) {
  constexpr int64_t kMaxOutputs = 8192;
  const Value norm = without_reshape(node->inputs[0]);
  if (norm->as<LayerNorm>() == nullptr || norm->is_static || norm_refusal(norm) != nullptr ||
      planner.first_reader(norm) != node || width_of(norm) != step.form.depth ||
      step.form.depth > FewRows::kMaxNormDepth || step.form.outputs > kMaxOutputs ||
      (step.op.has_residual && without_reshape(node->inputs[step.op.residual_input()]) == norm)) {
    return;
  }
  planner.share(norm);
  step.prologue = plan_norm(planner, norm);
  step.prologue_input = planner.write(without_reshape(norm->inputs[0]));
}

}  // namespace

Lowered lower_linear(Planner& planner, Value node) {
  if (!is_linear(node)) return {};
  const MatMul& op = *node->as<MatMul>();
  const Value matrix = node->inputs[1];
  const Value bias = op.has_bias ? node->inputs[MatMul::kBiasInput] : nullptr;
  const Value norm = planner.follower(node);
  const auto pack = [&](Value value, DType type) {
    return value == nullptr ? kNoBuffer : planner.packed(value, type);
  };
  LinearStep step{.op = op, .rows = planner.total(rows_of(node)), .width = width_of(node)};
  Gemm::Form& form = step.form;
  form = {.depth = width_of(node->inputs[0]),
          .arithmetic = planner.arithmetic(node),
          .has_bias = op.has_bias};
  if (form.arithmetic == Arithmetic::f16 &&
      (pack(matrix, DType::f16) == kNoBuffer ||
       (op.has_bias && pack(bias, DType::f16) == kNoBuffer))) {
    form.arithmetic = Arithmetic::tf32;
  }
  const DType type = form.arithmetic == Arithmetic::f16 ? DType::f16 : DType::f32;
  step.input = planner.read_each(node->inputs[0], type);
  step.weights = pack(matrix, type);
  step.residual = op.has_residual ? planner.read_each(node->inputs[op.residual_input()], DType::f32)
                                  : kNoBuffer;
  step.result = write_what_is_read(planner, node);
  if (norm != nullptr) step.norm = plan_norm(planner, norm);
  step.sum = norm != nullptr ? planner.write(node) : kNoBuffer;
  plan_product(planner, node, step);
  step.product_bias = pack(bias, form.result_type);

  std::string name = type == DType::f16                   ? "cuBLASLt f16"
                     : form.arithmetic == Arithmetic::f32 ? "cuBLASLt f32"
                                                          : "cuBLASLt tf32: f16 would overflow";
  if (type == DType::f16 && form.depth % kChunk == 0) {
    step.most_few_rows = kMostFewRows;
    step.bias = pack(bias, DType::f32);
    plan_prologue(planner, node, step);
    name += ", or multiply_few_rows";
  }
  planner.add_step(step);
  return name;
}

Lowered lower_norm(Planner& planner, Value node) {
  if (node->as<LayerNorm>() == nullptr) return {};
  if (const char* refusal = norm_refusal(node)) throw NoKernel{refusal};
  const Value source = without_reshape(node->inputs[0]);
  if (is_linear(source) && width_of(source) == width_of(node) &&
      planner.follower(source) == nullptr && source->as<MatMul>()->activation == Activation::none &&
      !source->as<MatMul>()->gated) {
    planner.attach(node, source);
    return "normalise_rows, with the MatMul before it";
  }
  planner.add_step([step = plan_norm(planner, node), input = planner.read_each(source, DType::f32),
                    rows = planner.total(rows_of(node)),
                    width = width_of(node)](const Frame& frame) {
    step.enqueue(frame, input, frame.sizes.bound(rows), width);
  });
  return "normalise_rows";
}

Lowered lower_product(Planner& planner, Value node) {
  const auto* op = node->as<MatMul>();
  if (op == nullptr) return {};
  if (node->type != DType::f32) throw NoKernel{std::string(name_of(node->type))};
  const Shape batch(node->shape.begin(), node->shape.end() - 2);
  const auto first_elements = [&](Value operand) {
    const Shape& shape = operand->shape;
    View view = View::broadcast(Shape(shape.begin(), shape.end() - 2), batch);
    for (Axis& axis : view.axes) {
      for (Factor& factor : axis) factor.stride = factor.stride * shape.end()[-2] * shape.back();
    }
    return planner.positions(view);
  };
  const BatchedProduct job{.a = {.positions = first_elements(node->inputs[0])},
                           .b = {.positions = first_elements(node->inputs[1])},
                           .matrices = planner.size(product(batch)),
                           .rows = planner.size(node->shape.end()[-2]),
                           .depth = planner.size(node->inputs[0]->shape.back()),
                           .width = planner.size(node->shape.back()),
                           .scale = op->scale,
                           .activation = op->activation,
                           .gated = op->gated};
  const auto read = [&](bool present, size_t input) {
    return present ? planner.read(node->inputs[input]) : kNoBuffer;
  };
  planner.add_step(
      [job, a = read(true, 0), b = read(true, 1), bias = read(op->has_bias, MatMul::kBiasInput),
       residual = read(op->has_residual, op->residual_input()), result = planner.write_either(node),
       count = planner.size(node->count())](const Frame& frame) {
        BatchedProduct bound = job;
        bound.a.operand = frame.operand(a);
        bound.b.operand = frame.operand(b);
        bound.bias = frame.operand(bias);
        bound.residual = frame.operand(residual);
        bound.result = frame.operand(result);
        launch(frame.queue, bound, frame.sizes.bound(count));
      });
  return "multiply_matrices";
}

}  // namespace ingot::cuda
