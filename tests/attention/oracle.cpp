// Every score of a row, one at a time; and random choices of options.
#include "tests/attention/oracle.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace attention_tests {
namespace {

using namespace ingot;

void normalise(Heads& heads, const HeadNorm& norm) {
  if (norm.kind == Norm::none) return;
  for (auto row = heads.values.begin(); row != heads.values.end(); row += heads.size) {
    double mean = 0;
    for (int64_t c = 0; norm.kind == Norm::layer && c < heads.size; ++c)
      mean += row[c] / heads.size;
    double squares = 0;
    for (int64_t c = 0; c < heads.size; ++c) squares += (row[c] - mean) * (row[c] - mean);
    const double root =
        std::sqrt(squares / (norm.kind == Norm::l2 ? 1 : heads.size) + norm.epsilon);
    for (int64_t c = 0; c < heads.size; ++c) {
      row[c] = (row[c] - mean) / root * (norm.weight.empty() ? 1 : norm.weight[c]) +
               (norm.bias.empty() ? 0 : norm.bias[c]);
    }
  }
}

// The ALiBi paper's rule: after a power of two, every other slope of the next one.
double slope_of(const AttentionOptions& options, int64_t head) {
  if (!options.alibi) return 0;
  if (!options.slopes.empty()) return options.slopes[head];
  int64_t power = 1;
  while (2 * power <= options.heads) power *= 2;
  return head < power ? std::pow(std::pow(2, -8.0 / power), head + 1)
                      : std::pow(std::pow(2, -8.0 / (2 * power)), 2 * (head - power) + 1);
}

int64_t diagonal_of(const AttentionOptions& options, const Operands& operands) {
  return options.alignment == Alignment::top_left
             ? 0
             : operands.key.positions - operands.query.positions;
}

double score_of(const AttentionOptions& options, double dot, double bias) {
  const double scale = options.scale != 0 ? options.scale : 1 / std::sqrt(options.head_size);
  double score = scale * dot;
  if (options.softcap != 0) score = options.softcap * std::tanh(score / options.softcap);
  return score + (options.bias_before_scale ? scale * bias : bias);
}

}  // namespace

void rotate(Heads& heads, const RotaryOptions& options, int64_t first_position) {
  const int64_t pairs = (options.dimensions != 0 ? options.dimensions : heads.size) / 2;
  for (int64_t position = 0; position < heads.positions; ++position) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double frequency = options.frequencies.empty()
                                   ? 1 / std::pow(options.base, 1.0 * pair / pairs)
                                   : options.frequencies[pair];
      const auto turn = std::polar(
          options.amplitude, (first_position + position) * options.position_scale * frequency);
      for (int64_t head = 0; head < heads.heads; ++head) {
        double& a = heads.at(position, head)[options.interleaved ? 2 * pair : pair];
        double& b = heads.at(position, head)[options.interleaved ? 2 * pair + 1 : pair + pairs];
        const auto turned = std::complex(a, b) * turn;
        a = turned.real();
        b = turned.imag();
      }
    }
  }
}

bool in_window(const AttentionOptions& options, const Operands& operands, int64_t query,
               int64_t key) {
  const int64_t ahead = key - query - diagonal_of(options, operands);
  return (!options.causal || ahead <= 0) &&
         (options.window.left < 0 || -ahead <= options.window.left) &&
         (options.window.right < 0 || ahead <= options.window.right);
}

Outcome attend(const AttentionOptions& options, Operands operands, const BiasOf& bias) {
  auto& [query, key, value, start] = operands;
  const int64_t diagonal = diagonal_of(options, operands);
  normalise(query, options.query_norm);
  normalise(key, options.key_norm);
  if (options.rotary) {
    rotate(query, *options.rotary, start + diagonal);
    rotate(key, *options.rotary, start);
  }
  Outcome outcome{{query.positions, query.heads, value.size}, {query.positions, query.heads, 1}};
  for (int64_t head = 0; head < query.heads; ++head) {
    const int64_t shared = head * key.heads / query.heads;
    const double slope = slope_of(options, head);
    const double sink = options.softmax == Softmax::sink    ? options.sinks[head]
                        : options.softmax == Softmax::plain ? -INFINITY
                                                            : 0;
    for (int64_t q = 0; q < query.positions; ++q) {
      std::vector<std::pair<int64_t, double>> scores;
      double largest = sink;
      for (int64_t k = 0; k < key.positions; ++k) {
        const std::optional<double> added = bias ? bias(head, q, k) : 0.0;
        if (!added || !in_window(options, operands, q, k)) continue;
        double dot = 0;
        for (int64_t c = 0; c < key.size; ++c) dot += query.at(q, head)[c] * key.at(k, shared)[c];
        const double score = score_of(options, dot, *added) - slope * std::abs(k - q - diagonal);
        if (score == -INFINITY) continue;
        scores.emplace_back(k, score);
        if (!(score <= largest) && !std::isnan(largest)) largest = score;
      }
      double total = sink == -INFINITY ? 0 : std::exp(sink - largest);
      for (auto& [k, score] : scores) total += score = std::exp(score - largest);
      *outcome.log_sum_exp.at(q, head) = largest + std::log(total);
      for (const auto& [k, weight] : scores) {
        for (int64_t c = 0; c < value.size; ++c) {
          outcome.result.at(q, head)[c] += weight / total * value.at(k, shared)[c];
        }
      }
    }
  }
  return outcome;
}

double relative_error(const std::vector<double>& found, const std::vector<double>& expected,
                      Precision level) {
  if (found.size() != expected.size()) return INFINITY;
  double error = 0;
  double size = 1e-60;
  for (size_t i = 0; i < found.size(); ++i) {
    const double square = (found[i] - expected[i]) * (found[i] - expected[i]);
    if (std::isnan(square)) return INFINITY;
    const double own = expected[i] * expected[i];
    error = level == Precision::exact ? std::max(error, square) : error + square;
    size = level == Precision::exact ? std::max(size, own) : size + own;
  }
  return std::sqrt(error / size);
}

double allowed_error(Precision level) {
  return level == Precision::exact ? 1e-4 : level == Precision::high ? 0.005 : 0.08;
}

std::vector<float> Dice::numbers(int64_t count, float spread, float mean) {
  std::vector<float> values(count);
  for (float& value : values) value = mean + number(spread);
  return values;
}

Heads Dice::heads(int64_t positions, int64_t heads, int64_t size) {
  Heads made{positions, heads, size};
  for (double& value : made.values) value = number();
  return made;
}

RotaryOptions Dice::rotary(int64_t head_size) {
  RotaryOptions options{.interleaved = one_in(2)};
  if (head_size % 2 == 1 || one_in(2)) options.dimensions = 2 * between(1, head_size / 2);
  if (one_in(2)) options.base = 500000;
  if (one_in(2)) options.position_scale = 0.25;
  if (one_in(3)) options.amplitude = 1.125;
  if (one_in(4)) {
    const auto given = numbers((options.dimensions != 0 ? options.dimensions : head_size) / 2);
    options.frequencies.assign(given.begin(), given.end());
  }
  return options;
}

HeadNorm Dice::norm(int64_t size) {
  if (!one_in(4)) return {};
  HeadNorm made{static_cast<Norm>(between(1, 3)), one_in(2) ? 1e-6F : 0.25F};
  if (one_in(2)) made.weight = numbers(size, 0.2F, 1);
  if (one_in(2)) made.bias = numbers(size, 0.2F);
  return made;
}

AttentionOptions Dice::options() {
  AttentionOptions made{.head_size = one_in(4) ? 32 * between(1, 4) : between(3, 40)};
  made.kv_heads = between(1, 3);
  made.heads = made.kv_heads * between(1, 3);
  made.value_size = one_in(2) ? made.head_size : between(1, 70);
  made.bias_before_scale = one_in(3);
  if (one_in(3)) made.scale = made.bias_before_scale || one_in(2) ? 0.2F : -0.125F;
  if (one_in(5)) made.softcap = one_in(2) ? 1.5F : 30;
  if (one_in(2)) made.alignment = Alignment::bottom_right;
  made.causal = one_in(3);
  if (one_in(4)) made.window.left = between(0, one_in(2) ? 5 : 600);
  if (one_in(5)) made.window.right = between(0, one_in(2) ? 5 : 600);
  made.alibi = one_in(4);
  if (made.alibi && one_in(3)) made.slopes = numbers(made.heads, 0.02F, 0.03F);
  if (one_in(2)) made.softmax = static_cast<Softmax>(between(0, 2));
  if (made.softmax == Softmax::sink) made.sinks = numbers(made.heads, 2, 1);
  made.query_norm = norm(made.head_size);
  made.key_norm = norm(made.head_size);
  if (one_in(3)) made.rotary = rotary(made.head_size);
  made.threads = static_cast<int>(between(1, 3));
  return made;
}

}  // namespace attention_tests
