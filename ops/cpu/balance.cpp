// Measures each channel's mean and spread.
#include "ops/cpu/balance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "ops/cpu/instruction_set.h"

namespace ingot::cpu {
namespace {

// Sets the channels' means, and returns their spreads. A tenth of the typical spread is added to
// each, since a channel that is quiet in the sample need not be so in use.
AlignedFloats measure(const Rows& rows, AlignedFloats& means) {
  const MapFloats add = routines().mapper(Function::add);
  const int64_t width = rows.width;
  for (int64_t i = 0; i < rows.count; ++i) add(means.data(), 1, rows[i], 1, means.data(), width);
  for (float& mean : means) mean /= rows.count;
  AlignedFloats spreads(width);
  AlignedFloats term(width);
  for (int64_t i = 0; i < rows.count; ++i) {
    routines().mapper(Function::subtract)(rows[i], 1, means.data(), 1, term.data(), width);
    routines().mapper(Function::multiply)(term.data(), 1, term.data(), 1, term.data(), width);
    add(spreads.data(), 1, term.data(), 1, spreads.data(), width);
  }
  for (float& spread : spreads) spread = std::sqrt(spread / rows.count);
  const float floor = std::reduce(spreads.begin(), spreads.end()) / width / 10 + 1e-20F;
  for (float& spread : spreads) spread += floor;
  return spreads;
}

}  // namespace

Balance::Balance(int64_t width) : width_(width) {
  activations_.means.resize(Rotation::padded(width));
  activations_.factors.resize(Rotation::padded(width));
  std::minstd_rand signs;  // NOLINT(bugprone-random-generator-seed): results must repeat
  std::generate_n(activations_.factors.begin(), width, [&] { return signs() & 0x10000 ? 1 : -1; });
  weights_ = activations_;
}

Balance::Balance(const Rows& activations, const Rows& weight_columns, float strength)
    : Balance(activations.width) {
  const AlignedFloats spreads = measure(activations, activations_.means);
  const AlignedFloats weight_spreads = measure(weight_columns, weights_.means);
  for (int64_t k = 0; k < width_; ++k) {
    const float factor = std::pow(spreads[k] / weight_spreads[k], strength / 2);
    activations_.factors[k] /= factor;
    weights_.factors[k] *= factor;
  }
}

Rotation Balance::of_activations() const {
  const bool vnni = instruction_set().vnni;
  return {vnni,
          !vnni,
          width_,
          activations_.means.data(),
          activations_.factors.data(),
          weights_.means.data()};
}

Rotation Balance::of_weights() const {
  const bool vnni = instruction_set().vnni;
  return {!vnni,
          !vnni,
          width_,
          weights_.means.data(),
          weights_.factors.data(),
          activations_.means.data()};
}

float Balance::product_of_means() const {
  return std::inner_product(weights_.means.begin(), weights_.means.end(),
                            activations_.means.begin(), 0.0);
}

}  // namespace ingot::cpu
