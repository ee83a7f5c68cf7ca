// Kernels that follow indices: Gather, Scatter, and the sum of embeddings.
#pragma once

#include "ops/cuda/kernels/positions.h"

namespace ingot::cuda {

struct FaultSite {
  IndexFault* fault;
  int node;
};

// Moves elements between `indexed`, which is [outer, axes..., inner], and `picked`, which is
// [outer, picks, inner].
struct Indexing {
  static constexpr int kMaxAxes = 4;
  struct Axis {
    Strided indices;
    Size size;
  };

  Operand indexed, picked;
  Size outer, picks, inner;
  int axis_count;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Operand sets its own type
  Axis axes[kMaxAxes]{};
  FaultSite site;
  // For a scatter: the new element is combine(update, old element). `cast` replaces.
  Function combine = Function::cast;
};

// The operands are integers, or stand in for other types as integers of the same size.
void launch_gather(const Queue& queue, const Indexing& gather, int64_t most_elements);
// Applies the picks in order, so repeated indices give the reference's result.
void launch_scatter(const Queue& queue, const Indexing& scatter, int64_t most_lines);

// Each row of the result is a sum of rows of f32 tables.
struct RowSum {
  static constexpr int kMaxTerms = 4;
  struct Term {
    Operand table;
    Operand indices;  // if absent, each row of the result takes the row of its own number
    Size offset, row_stride, table_rows;
    FaultSite site;
  };

  Size rows;
  int width;  // it and every offset and stride are multiples of kChunk
  int term_count;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Operand sets its own type
  Term terms[kMaxTerms]{};
  Operand result;  // f32 or f16
};

void launch(const Queue& queue, const RowSum& sum, int64_t most_rows);

}  // namespace ingot::cuda
