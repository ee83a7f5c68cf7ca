// Tries each encoding on a sample of a layer's columns.
#include "ops/cpu/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

// A NaN counts as zero.
double median(std::vector<double> values) {
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, 0);
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

double typical_variance(const Tensor& matrix) {
  const Rows rows = rows_of(matrix);
  std::vector<double> variances;
  for (int64_t row = 0; row < rows.count; ++row) {
    const float mean = routines().sum(rows[row], rows.width) / rows.width;
    variances.push_back(mean_square_difference(rows[row], &mean, 0, rows.width));
  }
  return median(std::move(variances));
}

// The few layers that err more than this are those behind the worst texts' errors.
constexpr double kLargestError = 0.009;

// An i8 encoding's squared error in each row of the probe, as a share of a typical row's variance.
struct Trial {
  Encoding encoding;
  std::vector<float> scales;
  std::vector<double> errors;

  // Refined rows count as exact.
  double mean_error() const {
    double sum = 0;
    for (size_t row = 0; row < errors.size(); ++row) {
      if (!(scales[row] > encoding.refined_above.both)) sum += errors[row];
    }
    return sum / errors.size();
  }

  // A row's error is in proportion to its scale.
  float scale_with_error(double error) const {
    const double squares = std::inner_product(scales.begin(), scales.end(), scales.begin(), 0.0);
    return error * std::sqrt(squares / std::reduce(errors.begin(), errors.end()));
  }

  // This pays only where few rows are large. First and last rows often are, and they are a far
  // larger share of the probe than of real text.
  void refine_large_rows() {
    constexpr double kLargestRowError = 0.015;
    constexpr double kLargestShare = 0.2;
    const float limit = scale_with_error(kLargestRowError);
    const auto large = std::ranges::count_if(scales, [&](float scale) { return scale > limit; });
    if (large <= kLargestShare * scales.size()) encoding.refined_above.both = limit;
  }

  // Under ShortSums' limits, one huge activation makes its row up to three times as coarse. Text
  // that is unlike the probe's has many such rows.
  void refine_coarse_activations() {
    constexpr double kNegligibleError = 0.004;
    const double typical = median(std::vector<double>(scales.begin(), scales.end()));
    encoding.refined_above.activations =
        std::max<float>(1.5 * typical, scale_with_error(kNegligibleError));
  }
};

Trial* best_accurate(std::span<Trial> trials) {
  Trial* best = nullptr;
  double least = kLargestError * kLargestError;
  for (Trial& trial : trials) {
    if (const double error = trial.mean_error(); error < least) {
      best = &trial;
      least = error;
    }
  }
  return best;
}

}  // namespace

Encoding choose_encoding(Value layer, const WeightMatrix& matrix, const Frame& probe, int threads) {
  constexpr int64_t kLargestDepth = 1 << 17;  // of i8 products that cannot overflow
  const Tensor all = probe_rows(layer->inputs[0], probe, true);
  if (all.count() == 0 || matrix.depth() > kLargestDepth) return {Arithmetic::i16};
  const Tensor inner = probe_rows(layer->inputs[0], probe, false);
  const Tensor columns = sample_columns(matrix);
  const WeightMatrix sample = WeightMatrix::of_columns(columns);
  std::vector<Trial> trials{{{Arithmetic::i16}},
                            {{Arithmetic::i8, Balance(matrix.depth())}},
                            {{Arithmetic::i8, Balance(rows_of(inner), rows_of(columns), 0.5)}},
                            {{Arithmetic::i8, Balance(rows_of(all), rows_of(columns), 1)}}};
  std::vector<Tensor> results(trials.size());
  parallel_for(threads, std::ssize(trials), [&](int64_t i) {
    results[i] = multiply_once(rows_of(all), sample, trials[i].encoding, &trials[i].scales);
  });
  // Errors are set against a typical row, not their own. Some layers write a huge value that a
  // later one cancels, and only its error is left.
  double variance = typical_variance(results[0]);
  if (const MatMul& op = *layer->as<MatMul>(); op.has_residual) {
    variance += typical_variance(probe_rows(layer->inputs[op.residual_input()], probe, true));
  }
  const Rows expected = rows_of(results[0]);
  for (size_t i = 1; i < trials.size(); ++i) {
    for (int64_t row = 0; row < expected.count; ++row) {
      trials[i].errors.push_back(
          mean_square_difference(rows_of(results[i])[row], expected[row], 1, expected.width) /
          variance);
    }
  }
  const std::span narrow = std::span(trials).subspan(1);
  Trial* best = best_accurate(narrow);
  if (!best) {
    for (Trial& trial : narrow) trial.refine_large_rows();
    best = best_accurate(narrow);
  }
  if (!best) return {Arithmetic::i16};
  if (best->encoding.balance.of_activations().in_runs) best->refine_coarse_activations();
  return best->encoding;
}

}  // namespace ingot::cpu
