// Kernels that move elements of any type, from memory of any alignment: View, Concat and Gather.
#include <cstring>
#include <format>

#include "ops/cpu/kernels.h"
#include "ops/cpu/stored_floats.h"
#include "ops/cpu/strided_loop.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::cpu {
namespace {

template <int64_t kSize>
void copy_spaced(const std::byte* from, int64_t step, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * step * kSize, kSize);
}

void copy_elements(int64_t size, const std::byte* from, int64_t step, std::byte* to,
                   int64_t count) {
  if (step == 1) {
    std::memcpy(to, from, count * size);
    return;
  }
  constexpr std::array kBySize{copy_spaced<1>, copy_spaced<2>, copy_spaced<4>, copy_spaced<8>};
  kBySize[std::countr_zero(static_cast<uint64_t>(size))](from, step, to, count);
}

class ViewKernel final : public StreamingKernel {
 public:
  explicit ViewKernel(Value given)
      : StreamingKernel(given), loop_(given->as<ViewOp>()->view), table_(table_to_read(given)) {}

  void run(const Frame& frame, const Tile& tile) const override {
    const int64_t size = size_of(node->type);
    const std::byte* from = table_ ? nullptr : frame.at(node->inputs[0], tile.sequence);
    std::byte* to = frame.at(node, tile.sequence);
    loop_.for_each_run(frame.bindings(tile.sequence), elements(frame, tile), [&](const auto& run) {
      if (table_)
        return read_floats(*table_, run.at[0], run.length,
                           reinterpret_cast<float*>(to) + run.index);
      copy_elements(size, from + run.at[0] * size, run.step[0], to + run.index * size, run.length);
    });
  }

 private:
  StridedLoop loop_;
  const Tensor* table_;
};

class ConcatKernel final : public StreamingKernel {
 public:
  explicit ConcatKernel(Value given)
      : StreamingKernel(given),
        lines_(product(std::span(given->shape).first(given->as<Concat>()->axis))) {}

  void run(const Frame& frame, const Tile& tile) const override {
    const int64_t size = size_of(node->type);
    const Interval wanted = elements(frame, tile);
    const int64_t lines = lines_.evaluate(frame.bindings(tile.sequence));
    const int64_t width = count(frame, tile.sequence) / lines;
    std::byte* to = frame.at(node, tile.sequence);
    int64_t column = 0;
    for (const Value input : node->inputs) {
      const int64_t length = frame.layout.count(input, tile.sequence) / lines;
      const std::byte* from = frame.at(input, tile.sequence);
      for (int64_t line = wanted.begin / width; line * width < wanted.end; ++line) {
        const int64_t start = line * width + column;
        const Interval part{std::max(start, wanted.begin), std::min(start + length, wanted.end)};
        if (part.size() <= 0) continue;
        std::memcpy(to + part.begin * size, from + (line * length + part.begin - start) * size,
                    part.size() * size);
      }
      column += length;
    }
  }

 private:
  Dim lines_;
};

int64_t read_index(const std::byte* indices, DType type, int64_t position) {
  const auto read = [&]<class T>(T index) -> int64_t {
    std::memcpy(&index, indices + position * sizeof index, sizeof index);
    return index;
  };
  return type == DType::i32 ? read(int32_t{}) : read(int64_t{});
}

// Copies slices: runs of the data's trailing axes.
class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(Value given)
      : Kernel(given),
        axis_(given->as<Gather>()->axis),
        indices_(std::span(given->inputs).subspan(1)),
        trailing_(std::span(given->inputs[0]->shape).subspan(axis_ + indices_.size())),
        selection_(given->shape.begin(), given->shape.end() - std::ssize(trailing_)),
        slices_(product(selection_)),
        picks_(product(std::span(selection_).subspan(axis_))),
        loop_(index_shapes(), selection_),
        table_(table_to_read(given)) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    const int64_t slices = slices_.evaluate(frame.bindings(sequence));
    return {streaming_tiles(count(frame, sequence) + slices, slices)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Bindings bindings = frame.bindings(tile.sequence);
    const Value data = node->inputs[0];
    const int64_t slices = slices_.evaluate(bindings);
    const int64_t picks = picks_.evaluate(bindings);
    const int64_t bytes = count(frame, tile.sequence) / slices * size_of(node->type);
    std::array<const std::byte*, StridedLoop::kMaxOperands> indices{};
    StridedLoop::Positions sizes{};
    for (size_t k = 0; k < indices_.size(); ++k) {
      indices[k] = frame.at(indices_[k], tile.sequence);
      sizes[k] = data->shape[axis_ + k].evaluate(bindings);
    }
    const std::byte* from = table_ ? nullptr : frame.at(data, tile.sequence);
    std::byte* to = frame.at(node, tile.sequence);
    loop_.for_each_run(bindings, share_of(slices, tile), [&](const auto& run) {
      for (int64_t i = 0; i < run.length; ++i) {
        int64_t slice = (run.index + i) / picks;
        for (size_t k = 0; k < indices_.size(); ++k) {
          const int64_t index =
              read_index(indices[k], indices_[k]->type, run.at[k] + i * run.step[k]);
          slice = slice * sizes[k] + checked_index(index, sizes[k]);
        }
        std::byte* target = to + (run.index + i) * bytes;
        if (table_) {
          const int64_t length = bytes / sizeof(float);
          read_floats(*table_, slice * length, length, reinterpret_cast<float*>(target));
        } else {
          std::copy_n(from + slice * bytes, bytes, target);
        }
      }
    });
  }

 private:
  std::vector<Shape> index_shapes() const {
    std::vector<Shape> shapes;
    for (const Value index : indices_) shapes.push_back(index->shape);
    return shapes;
  }

  int axis_;
  std::span<const Value> indices_;
  std::span<const Dim> trailing_;
  Shape selection_;  // the result's axes before the trailing ones
  Dim slices_, picks_;
  StridedLoop loop_;
  const Tensor* table_;
};

}  // namespace

Choice choose_view(const Request& request) {
  return Choice::of("strided copy", ViewKernel(request.node)).unaligned();
}

Choice choose_concat(const Request& request) {
  return Choice::of("copy", ConcatKernel(request.node)).unaligned();
}

Choice choose_gather(const Request& request) {
  if (request.node->inputs.size() - 1 > StridedLoop::kMaxOperands) {
    return {std::format("more than {} index tensors", StridedLoop::kMaxOperands)};
  }
  return Choice::of("indexed copy", GatherKernel(request.node)).unaligned();
}

}  // namespace ingot::cpu
