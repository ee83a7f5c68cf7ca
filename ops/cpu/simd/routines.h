// The vectorised routines, compiled for each instruction set from one Highway source.
#pragma once

#include <array>
#include <numeric>

#include "ops/cpu/arithmetic.h"
#include "ops/element_functions.h"

namespace ingot::cpu {

// The most rows that one call of `multiply` takes.
inline constexpr int64_t kStripRows = 6;

// sums[rows][panel_columns] (+)= a[rows][depth] b[depth][panel_columns]. Sizes are in words.
// Each sum is formed in the order of depth, so a row's result does not depend on the other rows.
struct Product {
  int64_t rows;  // at most kStripRows
  int64_t depth;
  const Word* a;
  int64_t a_stride;
  const Word* b;
  Word* sums;
  bool accumulate = false;
  // Memory to fetch meanwhile: this many bytes for each step of depth, up to two cache lines.
  const void* upcoming = nullptr;
  int64_t upcoming_step = 0;
  // Where they start in each row of `a`: i16's scales, or ShortSums' corrections.
  int64_t run_terms = 0;
  // In i16, the depth that is summed in integers, before it is scaled and added in f32.
  int64_t run = INT32_MAX;
  bool streams = false;  // nothing else reads `b`: it is fetched just ahead of its use instead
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

// What rounding to i8 leaves out is at most half a step. Times this, it keeps ShortSums' limits.
inline constexpr int kRemainderScale = 64;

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
  bool remainders = false;       // write these in place of the codes
};

// Whose remainders are added to an i8 row's sums. See Refinement.
enum class Refined : uint8_t { none, activations, both };

// Rows as the products read them. Only i8 rows have scales and biases.
struct EncodedRows {
  Word* words;
  int64_t stride;
  float *scales, *biases;
  Word* remainders;  // these two are for a Refinement, or null
  Refined* refined;

  EncodedRows from(int64_t row) const {
    const auto moved = [](auto* start, int64_t by) { return start ? start + by : nullptr; };
    return {words + row * stride,
            stride,
            moved(scales, row),
            moved(biases, row),
            moved(remainders, row * stride),
            moved(refined, row)};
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

  // sums[rows][panel_columns] += (products - offsets - more_offsets) / kRemainderScale. The last
  // may be null.
  void (*add_remainders)(const Word* products, const Word* offsets, const Word* more_offsets,
                         int64_t rows, Word* sums);

  // Scales rows so that no product of two runs of `run` words overflows. Each run has its own
  // scale, after the row's last whole run. Given room for scales, as weights are, a row has just
  // one, and `scratch` holds a row.
  void (*encode_i16)(const Rows&, int64_t run, const EncodedRows&, float* scratch);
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
