// The cosines and sines of rotary positions, at any position and in bounded memory.
#pragma once

#include <span>
#include <vector>

#include "runtime/kernel.h"

namespace ingot {

// Pair i turns by position * position_scale * base^(-2i / dimensions).
struct RotaryOptions {
  bool interleaved = false;
  int64_t dimensions = 0;  // how many of a head's first channels turn; 0: all
  double base = 10000;
  double position_scale = 1;
  double amplitude = 1;                 // multiplies the cosines and sines
  std::span<const double> frequencies;  // one for each pair, in place of the powers of `base`
};

// An angle is that of its block's start plus that of a step within the block, both in f64. So a far
// position is as accurate as a near one, and its bits do not depend on its neighbours.
class RotaryTable {
 public:
  static constexpr int64_t kBlock = 64;  // positions

  RotaryTable(const RotaryOptions& options, int64_t head_size);

  int64_t dimensions() const { return 2 * std::ssize(frequencies_); }
  size_t scratch_bytes() const;

  // Rotates heads at the positions of one block.
  class Block {
   public:
    Block(const RotaryTable& table, int64_t start, std::byte* scratch);
    void move_to(int64_t step);
    // Writes the channels that turn. `result` may be `x`.
    void rotate(const float* x, float* result) const;

   private:
    const RotaryTable& table_;
    double* start_;
    float *cos_, *sin_;
  };

 private:
  // The cosines, then the sines.
  void write_turns(int64_t position, double amplitude, double* turns) const;

  bool interleaved_;
  double amplitude_;
  std::vector<double> frequencies_;
  std::vector<double> steps_;  // the turns of each position in the first block
};

}  // namespace ingot
