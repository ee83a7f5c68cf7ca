// Kernels that work along one axis of f32 values: LayerNorm, Softmax and Reduce.
#include <algorithm>

#include "ops/along_axis.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/simd/routines.h"
#include "ops/layer_norm.h"

namespace ingot::cpu {
namespace {

// Its tiles are runs of rows along the last axis.
class RowKernel : public Kernel {
 public:
  using Kernel::Kernel;

  bool joins_sequences() const final {
    return node->shape.back().is_constant() && !node->inputs[0]->is_static &&
           std::all_of(node->inputs.begin() + 1, node->inputs.end(),
                       [](Value input) { return input->is_static; });
  }
  Demand plan(const Frame& frame, size_t sequence) const final {
    const int64_t elements = count(frame, sequence);
    return {elements == 0 ? 0 : streaming_tiles(elements, elements / width(frame, sequence))};
  }

 protected:
  int64_t width(const Frame& frame, size_t sequence) const {
    return node->shape.back().evaluate(frame.bindings(sequence));
  }
  Interval rows_of(const Frame& frame, const Tile& tile, int64_t size) const {
    return share_of(count(frame, tile.sequence) / size, tile);
  }
  template <class Visit>
  void for_each_row(const Frame& frame, const Tile& tile, const Visit& visit) const {
    const int64_t size = width(frame, tile.sequence);
    const Interval rows = rows_of(frame, tile, size);
    const float* from = frame.at<float>(node->inputs[0], tile.sequence);
    float* to = frame.at<float>(node, tile.sequence);
    for (int64_t row = rows.begin; row < rows.end; ++row) visit(from + row * size, to + row * size);
  }
};

class LayerNormKernel final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  void run(const Frame& frame, const Tile& tile) const override {
    const LayerNorm& op = *node->as<LayerNorm>();
    const auto operand = [&](bool present, size_t input) {
      return present ? frame.at<float>(node->inputs[input], tile.sequence) : nullptr;
    };
    const Normalisation how{width(frame, tile.sequence), op.epsilon, op.centred,
                            operand(op.has_gamma, LayerNorm::kGammaInput),
                            operand(op.has_beta, op.beta_input())};
    const Interval rows = rows_of(frame, tile, how.width);
    const int64_t start = rows.begin * how.width;
    routines().normalise(how, frame.at<float>(node->inputs[0], tile.sequence) + start,
                         frame.at<float>(node, tile.sequence) + start, rows.size());
  }
};

class SoftmaxKernel final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  void run(const Frame& frame, const Tile& tile) const override {
    const int64_t size = width(frame, tile.sequence);
    const bool logarithm = node->as<Softmax>()->logarithm;
    for_each_row(frame, tile,
                 [&](const float* x, float* y) { routines().softmax(x, y, size, logarithm); });
  }
};

// The input is [outer, length, inner].
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(Value given, Dim inner)
      : Kernel(given), op_(*given->as<Reduce>()), inner_(std::move(inner)) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    const int64_t results = count(frame, sequence);
    if (results == 0) return {};
    const int64_t inner = inner_.evaluate(frame.bindings(sequence));
    return {
        streaming_tiles(frame.layout.count(node->inputs[0], sequence) + results, results / inner),
        inner * sizeof(double)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Value input = node->inputs[0];
    const int64_t length = input->shape[op_.axis].evaluate(frame.bindings(tile.sequence));
    const int64_t inner = inner_.evaluate(frame.bindings(tile.sequence));
    const Interval lines = share_of(count(frame, tile.sequence) / inner, tile);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const float* x = frame.at<float>(input, tile.sequence) + line * length * inner;
      if (op_.reduction == Reduction::arg_max) {
        frame.at<int64_t>(node, tile.sequence)[line] = length ? routines().arg_max(x, length) : 0;
        continue;
      }
      float* result = frame.at<float>(node, tile.sequence) + line * inner;
      if (op_.reduction == Reduction::sum || op_.reduction == Reduction::mean) {
        add_up(x, length, {reinterpret_cast<double*>(tile.scratch), static_cast<size_t>(inner)},
               result);
      } else {
        find_extremes(x, length, inner, result);
      }
    }
  }

 private:
  // Short stretches are summed in f32, and their sums in f64, so that error does not build up.
  void add_up(const float* x, int64_t length, std::span<double> totals, float* result) const {
    const int64_t inner = std::ssize(totals);
    const int64_t stretch = inner == 1 ? 4096 : 64;
    const MapFloats add = routines().mapper(Function::add);
    std::ranges::fill(totals, 0);
    for (int64_t first = 0; first < length; first += stretch) {
      const int64_t end = std::min(first + stretch, length);
      if (inner == 1) {
        *result = routines().sum(x + first, end - first);
      } else {
        std::fill_n(result, inner, 0.0F);
        for (int64_t i = first; i < end; ++i) add(result, 1, x + i * inner, 1, result, inner);
      }
      for (int64_t i = 0; i < inner; ++i) totals[i] += result[i];
    }
    const double divisor = op_.reduction == Reduction::mean ? static_cast<double>(length) : 1;
    for (int64_t i = 0; i < inner; ++i) result[i] = static_cast<float>(totals[i] / divisor);
  }

  void find_extremes(const float* x, int64_t length, int64_t inner, float* result) const {
    const Function function = op_.reduction == Reduction::max ? Function::max : Function::min;
    const MapFloats combine = routines().mapper(function);
    std::fill_n(result, inner, function == Function::max ? -INFINITY : INFINITY);
    for (int64_t i = 0; i < length; ++i) {
      if (inner == 1) {
        *result = apply(function, *result, x[i]);
      } else {
        combine(result, 1, x + i * inner, 1, result, inner);
      }
    }
  }

  Reduce op_;
  Dim inner_;
};

}  // namespace

Choice choose_layer_norm(const Request& request) {
  for (const Value input : request.node->inputs) {
    if (input->type != DType::f32) return Choice::none_for(input->type);
  }
  Choice choice = Choice::of("vector f32", LayerNormKernel(request.node));
  choice.starts_by_rows = true;
  return choice;
}

Choice choose_softmax(const Request& request) {
  const Value node = request.node;
  if (node->type != DType::f32) return Choice::none_for(node->type);
  if (node->as<Softmax>()->axis != node->rank() - 1) return {"not along the last axis"};
  return Choice::of("vector f32", SoftmaxKernel(node));
}

Choice choose_reduce(const Request& request) {
  const Value input = request.node->inputs[0];
  if (input->type != DType::f32) return Choice::none_for(input->type);
  const auto [reduction, axis] = *request.node->as<Reduce>();
  const Dim inner = product(std::span(input->shape).subspan(axis + 1));
  if (reduction == Reduction::product || reduction == Reduction::arg_min) {
    return {"no kernel for this reduction"};
  }
  if (reduction == Reduction::arg_max && inner != 1) return {"not along the last axis"};
  return Choice::of("vector f32", ReduceKernel(request.node, inner));
}

}  // namespace ingot::cpu
