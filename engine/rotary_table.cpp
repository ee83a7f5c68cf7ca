// Works out each position's row of cosines and sines, for the routines that the graph uses too.
#include "engine/rotary_table.h"

#include <cmath>

#include "ops/cpu/simd/routines.h"
#include "runtime/error.h"

namespace ingot {

RotaryTable::RotaryTable(const RotaryOptions& options, int64_t head_size)
    : interleaved_(options.interleaved), amplitude_(options.amplitude) {
  const int64_t width = options.dimensions == 0 ? head_size : options.dimensions;
  if (width < 2 || width > head_size || width % 2 != 0) {
    fail("expected an even number of rotary dimensions, at most {}, found {}", head_size, width);
  }
  const int64_t pairs = width / 2;
  if (!options.frequencies.empty() && std::ssize(options.frequencies) != pairs) {
    fail("expected {} rotary frequencies, found {}", pairs, options.frequencies.size());
  }
  if (!(options.base > 0)) fail("expected a positive rotary base, found {}", options.base);
  if (!std::isfinite(amplitude_)) fail("expected a finite rotary amplitude, found {}", amplitude_);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const double frequency = options.frequencies.empty()
                                 ? std::pow(options.base, -static_cast<double>(pair) / pairs)
                                 : options.frequencies[pair];
    frequencies_.push_back(frequency * options.position_scale);
    if (!std::isfinite(frequencies_.back())) {
      fail("expected finite rotary frequencies, found {} for pair {}", frequencies_.back(), pair);
    }
  }
  steps_.resize(kBlock * width);
  for (int64_t step = 0; step < kBlock; ++step) write_turns(step, 1, &steps_[step * width]);
}

size_t RotaryTable::scratch_bytes() const {
  return dimensions() * (sizeof(double) + 2 * sizeof(float));
}

void RotaryTable::write_turns(int64_t position, double amplitude, double* turns) const {
  const size_t pairs = frequencies_.size();
  for (size_t pair = 0; pair < pairs; ++pair) {
    const double angle = static_cast<double>(position) * frequencies_[pair];
    turns[pair] = amplitude * std::cos(angle);
    turns[pairs + pair] = amplitude * std::sin(angle);
  }
}

RotaryTable::Block::Block(const RotaryTable& table, int64_t start, std::byte* scratch)
    : table_(table),
      start_(reinterpret_cast<double*>(scratch) + table.dimensions()),
      cos_(reinterpret_cast<float*>(scratch)),
      sin_(cos_ + table.dimensions()) {
  table.write_turns(start, table.amplitude_, start_);
}

void RotaryTable::Block::move_to(int64_t step) {
  const int64_t pairs = table_.dimensions() / 2;
  const double* turns = &table_.steps_[step * 2 * pairs];
  const int64_t spacing = table_.interleaved_ ? 2 : 1;
  const int64_t partner = table_.interleaved_ ? 1 : pairs;
  for (int64_t i = 0, at = 0; i < pairs; ++i, at += spacing) {
    cos_[at] = cos_[at + partner] = start_[i] * turns[i] - start_[pairs + i] * turns[pairs + i];
    sin_[at] = sin_[at + partner] = start_[pairs + i] * turns[i] + start_[i] * turns[pairs + i];
  }
}

void RotaryTable::Block::rotate(const float* x, float* result) const {
  const cpu::Routines& routines = cpu::routines();
  (table_.interleaved_ ? routines.rotate_pairs : routines.rotate_halves)(x, cos_, sin_, result,
                                                                         table_.dimensions() / 2);
}

}  // namespace ingot
