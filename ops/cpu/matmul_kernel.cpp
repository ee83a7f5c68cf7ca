// Products of two computed matrices, on oneDNN, one thread to a tile.
#include "ops/cpu/kernels.h"
#include "ops/cpu/onednn.h"
#include "ops/cpu/simd/routines.h"
#include "ops/cpu/strided_loop.h"
#include "ops/matmul.h"
#include "runtime/error.h"
#include "runtime/os/team.h"

namespace ingot::cpu {
namespace {

Shape leading_axes(Value value) { return {value->shape.begin(), value->shape.end() - 2}; }

class MatMulKernel final : public Kernel {
 public:
  explicit MatMulKernel(Value given)
      : Kernel(given),
        op_(*given->as<MatMul>()),
        loop_(std::array{leading_axes(given->inputs[0]), leading_axes(given->inputs[1])},
              leading_axes(given)) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    const int64_t elements = count(frame, sequence);
    if (elements == 0) return {};
    const Sizes sizes = sizes_of(frame, sequence);
    return {elements / (sizes.rows * sizes.width) * sizes.blocks,
            std::min(sizes.rows, kBlockRows) * sizes.columns * sizeof(float)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Sizes sizes = sizes_of(frame, tile.sequence);
    const int64_t matrix = tile.index / sizes.blocks;
    const Interval rows = share_of(sizes.rows, tile.index % sizes.blocks, sizes.blocks);
    auto* sums = reinterpret_cast<float*>(tile.scratch);
    loop_.for_each_run(frame.bindings(tile.sequence), {matrix, matrix + 1}, [&](const auto& run) {
      const float* a = frame.at<float>(node->inputs[0], tile.sequence);
      const float* b = frame.at<float>(node->inputs[1], tile.sequence);
      multiply(a + (run.at[0] * sizes.rows + rows.begin) * sizes.depth,
               b + run.at[1] * sizes.depth * sizes.columns, sums, rows.size(), sizes);
    });
    for (int64_t row = rows.begin; row < rows.end; ++row, sums += sizes.columns) {
      finish_row(frame, tile.sequence, sums, (matrix * sizes.rows + row) * sizes.width, sizes);
    }
  }

 private:
  static constexpr int64_t kBlockRows = 128;

  struct Sizes {
    int64_t rows, depth, columns;
    int64_t width;   // of the result
    int64_t blocks;  // of rows, in each matrix
  };

  Sizes sizes_of(const Frame& frame, size_t sequence) const {
    const Bindings bindings = frame.bindings(sequence);
    const int64_t rows = node->shape.end()[-2].evaluate(bindings);
    return {rows, node->inputs[0]->shape.back().evaluate(bindings),
            node->inputs[1]->shape.back().evaluate(bindings), node->shape.back().evaluate(bindings),
            divide_up(rows, kBlockRows)};
  }

  void multiply(const float* a, const float* b, float* sums, int64_t rows,
                const Sizes& sizes) const {
    if (sizes.depth == 0) {
      std::fill_n(sums, rows * sizes.columns, 0.0F);
      return;
    }
    // Tables of angles are made so in every run, and oneDNN would allocate for them.
    if (sizes.depth == 1) {
      for (int64_t row = 0; row < rows; ++row) {
        const float factor = op_.scale * a[row];
        routines().mapper(Function::multiply)(&factor, 0, b, 1, sums + row * sizes.columns,
                                              sizes.columns);
      }
      return;
    }
    const NoOtherTeam alone;
    const dnnl_status_t status =
        onednn().sgemm('N', 'N', rows, sizes.columns, sizes.depth, op_.scale, a, sizes.depth, b,
                       sizes.columns, 0, sums, sizes.columns);
    if (status != dnnl_success) fail("oneDNN failed: {}", onednn().status2str(status));
  }

  void finish_row(const Frame& frame, size_t sequence, float* y, int64_t at,
                  const Sizes& sizes) const {
    const auto combine = [&](Function function, const float* other, int64_t count) {
      routines().mapper(function)(y, 1, other, 1, y, count);
    };
    const auto input = [&](size_t index) { return frame.at<float>(node->inputs[index], sequence); };
    if (op_.has_bias) combine(Function::add, input(MatMul::kBiasInput), sizes.columns);
    if (op_.activation != Activation::none) routines().activate(op_.activation, y, y, sizes.width);
    if (op_.gated) combine(Function::multiply, y + sizes.width, sizes.width);
    if (op_.has_residual) combine(Function::add, input(op_.residual_input()) + at, sizes.width);
    std::copy_n(y, sizes.width, frame.at<float>(node, sequence) + at);
  }

  MatMul op_;
  StridedLoop loop_;
};

}  // namespace

Choice choose_matmul(const Request& request) {
  const Value node = request.node;
  if (node->type != DType::f32) return Choice::none_for(node->type);
  const bool is_empty = node->inputs[0]->shape.back() == 0 || node->shape.back() == 0;
  if (is_linear_layer(node) && !is_empty) return choose_linear(request);
  if (node->inputs[0]->shape.back() == 1) return Choice::of("outer product", MatMulKernel(node));
  onednn();  // now, and not inside a run
  return Choice::of("oneDNN f32", MatMulKernel(node));
}

}  // namespace ingot::cpu
