// Tries each encoding on a sample of a layer's columns.
#include "ops/cpu/probe.h"

#include <algorithm>
#include <cmath>

#include "ops/cpu/linear_layer.h"
#include "runtime/scheduler.h"

namespace ingot::cpu {
namespace {

// A text's first and last positions often hold huge activations. Some layers are balanced best
// with them, and some without.
Tensor probe_rows(Value input, const Frame& probe, bool with_ends) {
  const int64_t width = input->shape.back().constant_term();
  std::vector<const float*> rows;
  for (size_t sequence = 0; sequence < probe.sequences.size(); ++sequence) {
    const int64_t count = probe.layout.count(input, sequence) / width;
    const int64_t margin = with_ends || count < 3 ? 0 : 1;
    for (int64_t row = margin; row < count - margin; ++row) {
      rows.push_back(probe.at<float>(input, sequence) + row * width);
    }
  }
  const Tensor tensor = Tensor::zeros(DType::f32, {std::ssize(rows), width});
  for (float* to = tensor.as<float>(); const float* row : rows) to = std::copy_n(row, width, to);
  return tensor;
}

// Runs of columns from all over the matrix, one column to a row.
Tensor sample_columns(const WeightMatrix& matrix) {
  constexpr int64_t kRuns = 16;
  const int64_t runs = std::min(kRuns, matrix.columns());
  const int64_t length = std::min(kLineWords, matrix.columns() / runs);
  const Tensor sample = Tensor::zeros(DType::f32, {runs * length, matrix.depth()});
  PageBuffer room;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t first = share_of(matrix.columns(), run, runs).begin;
    const Interval own[] = {{first, first + length}};
    matrix.window(own, room).read_columns(
        own[0], sample.as<float>() + run * length * matrix.depth(), matrix.depth());
  }
  return sample;
}

Rows rows_of(const Tensor& matrix) {
  return {matrix.as<float>(), matrix.shape[0], matrix.shape[1], matrix.shape[1]};
}

double mean_square_difference(const float* a, const float* b, int64_t b_step, int64_t count) {
  std::vector<float> squares(count);
  routines().mapper(Function::subtract)(a, 1, b, b_step, squares.data(), count);
  routines().mapper(Function::multiply)(squares.data(), 1, squares.data(), 1, squares.data(),
                                        count);
  return routines().sum(squares.data(), count) / count;
}

// The median of the rows' variances.
double typical_variance(const Tensor& matrix) {
  const Rows rows = rows_of(matrix);
  std::vector<double> variances;
  for (int64_t row = 0; row < rows.count; ++row) {
    const float mean = routines().sum(rows[row], rows.width) / rows.width;
    const double variance = mean_square_difference(rows[row], &mean, 0, rows.width);
    variances.push_back(std::isnan(variance) ? 0 : variance);
  }
  std::ranges::nth_element(variances, variances.begin() + rows.count / 2);
  return variances[rows.count / 2];
}

}  // namespace

Encoding choose_encoding(Value layer, const WeightMatrix& matrix, const Frame& probe, int threads) {
  // The few layers that err more than this are those behind the worst texts' errors.
  constexpr double kLargestError = 0.009;
  constexpr int64_t kLargestDepth = 1 << 17;  // of i8 products that cannot overflow
  const Tensor all = probe_rows(layer->inputs[0], probe, true);
  if (all.count() == 0 || matrix.depth() > kLargestDepth) return {Arithmetic::i16};
  const Tensor inner = probe_rows(layer->inputs[0], probe, false);
  const Tensor columns = sample_columns(matrix);
  const WeightMatrix sample = WeightMatrix::of_columns(columns);
  std::vector<Encoding> encodings{{Arithmetic::i16},
                                  {Arithmetic::i8, Balance(matrix.depth())},
                                  {Arithmetic::i8, Balance(rows_of(inner), rows_of(columns), 0.5)},
                                  {Arithmetic::i8, Balance(rows_of(all), rows_of(columns), 1)}};
  std::vector<Tensor> results(encodings.size());
  parallel_for(threads, std::ssize(encodings),
               [&](int64_t i) { results[i] = multiply_once(rows_of(all), sample, encodings[i]); });
  // Errors are set against a typical row, not their own. Some layers write a huge value that a
  // later one cancels, and only its error is left.
  double variance = typical_variance(results[0]);
  if (const MatMul& op = *layer->as<MatMul>(); op.has_residual) {
    variance += typical_variance(probe_rows(layer->inputs[op.residual_input()], probe, true));
  }
  size_t best = 0;
  double least = kLargestError * kLargestError * variance;
  for (size_t i = 1; i < encodings.size(); ++i) {
    const double error = mean_square_difference(results[i].as<float>(), results[0].as<float>(), 1,
                                                results[0].count());
    if (error < least) {
      best = i;
      least = error;
    }
  }
  return encodings[best];
}

}  // namespace ingot::cpu
