// The kernel of Rotary.
#include "ops/cpu/kernels.h"
#include "ops/cpu/simd/routines.h"
#include "ops/cpu/strided_loop.h"
#include "ops/rotary.h"

namespace ingot::cpu {
namespace {

StridedLoop loop_over_rows(Value node) {
  std::vector<Shape> shapes;
  for (const Value input : node->inputs) {
    shapes.emplace_back(input->shape.begin(), input->shape.end() - 1);
  }
  return {shapes, shapes[0]};
}

class RotaryKernel final : public Kernel {
 public:
  explicit RotaryKernel(Value given)
      : Kernel(given), width_(given->shape.back().constant_term()), rows_(loop_over_rows(given)) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    const int64_t elements = count(frame, sequence);
    return {elements == 0 ? 0 : streaming_tiles(elements, elements / width_)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const auto start = [&](Value value) { return frame.at<float>(value, tile.sequence); };
    const std::array inputs{start(node->inputs[0]), start(node->inputs[1]), start(node->inputs[2])};
    float* result = start(node);
    const auto rotate =
        node->as<Rotary>()->interleaved ? routines().rotate_pairs : routines().rotate_halves;
    const Interval rows = share_of(count(frame, tile.sequence) / width_, tile);
    rows_.for_each_run(frame.bindings(tile.sequence), rows, [&](const auto& run) {
      for (int64_t i = 0; i < run.length; ++i) {
        const auto row = [&](size_t k) {
          return inputs[k] + (run.at[k] + i * run.step[k]) * width_;
        };
        rotate(row(0), row(1), row(2), result + (run.index + i) * width_, width_ / 2);
      }
    });
  }

 private:
  int64_t width_;
  StridedLoop rows_;
};

}  // namespace

Choice choose_rotary(const Request& request) {
  return Choice::of("vector f32", RotaryKernel(request.node));
}

}  // namespace ingot::cpu
