// Attention in f64, written from the manual's formulas. It shares no code with the library.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "ingot/cpp/attention.h"

namespace attention_tests {

// One sequence, as [positions][heads][size].
struct Heads {
  int64_t positions = 0, heads = 0, size = 0;
  std::vector<double> values = std::vector<double>(positions * heads * size);

  double* at(int64_t position, int64_t head) { return &values[(position * heads + head) * size]; }
  const double* at(int64_t position, int64_t head) const {
    return &values[(position * heads + head) * size];
  }
};

struct Operands {
  Heads query, key, value;
  int64_t start = 0;
};

struct Outcome {
  Heads result, log_sum_exp;
};

// For a head, a query and a key. No bias at all means that the mask hides the key.
using BiasOf = std::function<std::optional<double>(int64_t, int64_t, int64_t)>;

void rotate(Heads& heads, const ingot::RotaryOptions& options, int64_t first_position);
bool in_window(const ingot::AttentionOptions& options, const Operands& operands, int64_t query,
               int64_t key);
Outcome attend(const ingot::AttentionOptions& options, Operands operands, const BiasOf& bias = {});

// The error that a level's promise limits: the largest at `exact`, and else that of the L2 norm.
double relative_error(const std::vector<double>& found, const std::vector<double>& expected,
                      ingot::Precision level);
double allowed_error(ingot::Precision level);

inline constexpr std::array kLevels{ingot::Precision::exact, ingot::Precision::high,
                                    ingot::Precision::fast};

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}
  int64_t between(int64_t low, int64_t high) { return low + engine_() % (high - low + 1); }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
  // Of unit variance, times `spread`.
  float number(float spread = 1) { return spread * (between(-1732050, 1732050) * 1e-6F); }
  std::vector<float> numbers(int64_t count, float spread = 1, float mean = 0);
  Heads heads(int64_t positions, int64_t heads, int64_t size);

  ingot::RotaryOptions rotary(int64_t head_size);
  // Each feature is on now and then.
  ingot::AttentionOptions options();

 private:
  ingot::HeadNorm norm(int64_t size);
  std::mt19937 engine_;
};

}  // namespace attention_tests
