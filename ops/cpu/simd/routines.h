// The vectorised routines, compiled for each instruction set from one Highway source.
#pragma once

#include <array>
#include <numeric>

#include "ops/cpu/arithmetic.h"
#include "ops/element_functions.h"

namespace ingot::cpu {

// The most rows that one call of `multiply` takes.
inline constexpr int64_t kStripRows = 6;

// sums[rows][columns] (+)= a[rows][depth] b[depth][columns]. Strides are in words.
// Each sum is formed in the order of depth, so a row's result does not depend on the other rows.
struct Product {
  int64_t rows;     // at most kStripRows
  int64_t columns;  // a multiple of two vectors
  int64_t depth;
  const Word* a;
  int64_t a_stride;
  const Word* b;
  int64_t b_stride;
  Word* sums;
  int64_t sums_stride;
  bool accumulate = false;
  // Memory to fetch meanwhile: this many bytes for each step of depth, up to two cache lines.
  const void* upcoming = nullptr;
  int64_t upcoming_step = 0;
  int64_t corrections = 0;  // see ShortSums: where they start in each row of `a`
  bool streams = false;     // nothing else reads `b`: it is fetched just ahead of its use instead
};
using Multiply = void (*)(const Product&);

struct Rows {
  const float* data;
  int64_t count, width, stride;
  const float* operator[](int64_t index) const { return data + index * stride; }
};

// Without VNNI, i8 products are summed in the two 16-bit halves of a word, over a run of words.
// So that no product saturates, each pair of activations sums to at most 128. So that no sum
// overflows, the norms of a half's operands are limited. A sum starts from the run's correction for
// the weights' shift, and may wrap round on its way.
struct ShortSums {
  static constexpr int64_t kRun = 8;
  static constexpr int kActivationNorm = 165;
  static constexpr int kWeightNorm = INT16_MAX / kActivationNorm;
};

// How one operand of an i8 product is prepared. A row is centred, scaled by signed factors, and
// multiplied in blocks by a Hadamard matrix, which spreads its outliers and keeps its products.
struct Rotation {
  static constexpr int64_t kGroup = 64;
  static constexpr int64_t padded(int64_t width) { return round_up(width, kGroup); }
  static constexpr int64_t block(int64_t width) { return std::gcd(padded(width), 4 * kGroup); }

  bool shifted;  // by 128, to be unsigned: with VNNI the activations, and otherwise the weights
  bool in_runs;  // limited as ShortSums says. The runs' corrections follow an unshifted row.
  int64_t width;
  const float *means, *factors;  // these three are padded with zeros
  const float* other_means;      // the other operand's
};

// Rows as the products read them. f32 rows have neither scales nor biases.
struct EncodedRows {
  Word* words;
  int64_t stride;
  float *scales, *biases;

  EncodedRows from(int64_t row) const {
    return {words + row * stride, stride, scales ? scales + row : nullptr,
            biases ? biases + row : nullptr};
  }
};

// Turns the sums of one panel of a linear layer into results.
struct Epilogue {
  Arithmetic arithmetic;
  Activation activation;
  bool gated;  // the panel's second half multiplies its first
  int64_t rows, columns;
  const Word* sums;  // [rows][panel_columns]
  const float *row_scales, *row_biases;
  const float *column_scales, *biases;
  const Word* offsets;    // of i8 sums
  const float* residual;  // or null
  float* result;
  int64_t stride;  // of the residual and the result
};

struct Normalisation {
  int64_t width;
  float epsilon;
  bool centred;
  const float *gamma, *beta;  // or null
};

// An operand's step is 1, or 0 to repeat one value.
using MapFloats = void (*)(const float* a, int64_t a_step, const float* b, int64_t b_step,
                           float* result, int64_t count);

struct Routines {
  int64_t panel_columns;             // as many as `multiply` keeps in registers
  std::array<Multiply, 3> multiply;  // by Arithmetic
  void (*finish)(const Epilogue&);

  // Scales each row so that no product of two such rows overflows. May fill up a last cache line.
  void (*encode_i16)(const Rows&, Word* words, int64_t stride, float* scales);
  // The biases are the rows' shared terms. `scratch` holds two padded rows.
  void (*encode_i8)(const Rotation&, const Rows&, const EncodedRows&, float* scratch);

  // `from` may have any alignment.
  void (*transpose)(const void* from, int64_t rows, int64_t columns, int64_t from_stride, Word* to,
                    int64_t to_stride);
  void (*normalise)(const Normalisation&, const float* x, float* result, int64_t rows);
  void (*activate)(Activation, const float* x, float* result, int64_t count);
  void (*rotate_halves)(const float* x, const float* cos, const float* sin, float* result,
                        int64_t half);
  // The same for neighbouring channels.
  void (*rotate_pairs)(const float* x, const float* cos, const float* sin, float* result,
                       int64_t pairs);
  void (*softmax)(const float* x, float* result, int64_t count, bool logarithm);
  MapFloats (*mapper)(Function);  // null for a function that is not vectorised
  float (*sum)(const float* x, int64_t count);
  // The index of the first value that no other exceeds. `count` is positive.
  int64_t (*arg_max)(const float* x, int64_t count);
};

const Routines& routines();

}  // namespace ingot::cpu
