// Kernels that compute each element on its own: Elementwise, Gelu and Range.
#include "ops/cpu/kernels.h"
#include "ops/cpu/simd/routines.h"
#include "ops/cpu/strided_loop.h"
#include "ops/elementwise.h"
#include "ops/generators.h"

namespace ingot::cpu {
namespace {

// Masks and activations have plain loops. Other types go through Tensor, element by element.
template <class Wide>
void widen(const Tensor& from, int64_t at, int64_t step, std::span<Wide> to) {
  const auto fill = [&](const auto& read) {
    for (int64_t i = 0; i < std::ssize(to); ++i) to[i] = static_cast<Wide>(read(at + i * step));
  };
  if (from.type == DType::f32) return fill([&](int64_t i) { return from.as<float>()[i]; });
  if (from.type == DType::i64) return fill([&](int64_t i) { return from.as<int64_t>()[i]; });
  if (from.type == DType::boolean) return fill([&](int64_t i) { return from.as<char>()[i] != 0; });
  fill([&](int64_t i) { return from.get<Wide>(i); });
}

template <class Wide>
void narrow(std::span<Wide> from, const Tensor& to, int64_t at) {
  if (to.type == DType::f32) {
    std::ranges::copy(from, to.as<float>() + at);
  } else if (to.type == DType::boolean) {
    std::ranges::copy(from, to.as<bool>() + at);
  } else if (to.type == DType::i64 && std::is_integral_v<Wide>) {
    std::ranges::copy(from, to.as<int64_t>() + at);
  } else {
    for (const Wide value : from) to.set(at++, value);
  }
}

Tensor elements_of(const Frame& frame, Value value, size_t sequence) {
  return {.type = value->type, .data = frame.at(value, sequence)};
}

StridedLoop broadcasting_loop(Value node) {
  std::vector<Shape> shapes;
  for (const Value input : node->inputs) shapes.push_back(input->shape);
  return {shapes, node->shape};
}

class ElementwiseKernel final : public StreamingKernel {
 public:
  ElementwiseKernel(Value given, MapFloats vectorised)
      : StreamingKernel(given), loop_(broadcasting_loop(given)), vectorised_(vectorised) {}

  void run(const Frame& frame, const Tile& tile) const override {
    if (vectorised_) return run_vectorised(frame, tile);
    with_wide_type(node->inputs.back()->type,
                   [&]<class Wide>(Wide) { run_wide<Wide>(frame, tile); });
  }

 private:
  void run_vectorised(const Frame& frame, const Tile& tile) const {
    const size_t last = node->inputs.size() - 1;
    const float* a = frame.at<float>(node->inputs[0], tile.sequence);
    const float* b = frame.at<float>(node->inputs[last], tile.sequence);
    float* result = frame.at<float>(node, tile.sequence);
    loop_.for_each_run(frame.bindings(tile.sequence), elements(frame, tile), [&](const auto& run) {
      vectorised_(a + run.at[0], run.step[0], b + run.at[last], run.step[last], result + run.index,
                  run.length);
    });
  }

  template <class Wide>
  void run_wide(const Frame& frame, const Tile& tile) const {
    constexpr int64_t kPiece = 128;
    const Function function = node->as<Elementwise>()->function;
    const size_t count = node->inputs.size();
    std::array<Tensor, 3> inputs;
    for (size_t k = 0; k < count; ++k)
      inputs[k] = elements_of(frame, node->inputs[k], tile.sequence);
    const Tensor result = elements_of(frame, node, tile.sequence);
    std::array<std::array<Wide, kPiece>, 3> x{};
    loop_.for_each_run(frame.bindings(tile.sequence), elements(frame, tile), [&](const auto& run) {
      for (int64_t done = 0; done < run.length; done += kPiece) {
        const size_t length = std::min(kPiece, run.length - done);
        for (size_t k = 0; k < count; ++k) {
          widen(inputs[k], run.at[k] + done * run.step[k], run.step[k],
                std::span(x[k]).first(length));
        }
        for (size_t i = 0; i < length; ++i) x[0][i] = apply(function, x[0][i], x[1][i], x[2][i]);
        narrow(std::span(x[0]).first(length), result, run.index + done);
      }
    });
  }

  StridedLoop loop_;
  MapFloats vectorised_;
};

class GeluKernel final : public StreamingKernel {
 public:
  using StreamingKernel::StreamingKernel;
  bool joins_sequences() const override { return true; }

  void run(const Frame& frame, const Tile& tile) const override {
    const Interval own = elements(frame, tile);
    routines().activate(node->as<Gelu>()->activation,
                        frame.at<float>(node->inputs[0], 0) + own.begin,
                        frame.at<float>(node, 0) + own.begin, own.size());
  }
};

template <class Integer>
class RangeKernel final : public StreamingKernel {
 public:
  explicit RangeKernel(Value given) : StreamingKernel(given), loop_(given->as<Range>()->view) {}

  void run(const Frame& frame, const Tile& tile) const override {
    Integer* result = frame.at<Integer>(node, tile.sequence);
    loop_.for_each_run(frame.bindings(tile.sequence), elements(frame, tile), [&](const auto& run) {
      for (int64_t i = 0; i < run.length; ++i) result[run.index + i] = run.at[0] + i * run.step[0];
    });
  }

 private:
  StridedLoop loop_;
};

}  // namespace

Choice choose_elementwise(const Request& request) {
  const Value node = request.node;
  const MapFloats vectorised =
      node->type == DType::f32 ? routines().mapper(node->as<Elementwise>()->function) : nullptr;
  return Choice::of(vectorised ? "vector f32" : "scalar", ElementwiseKernel(node, vectorised));
}

Choice choose_gelu(const Request& request) {
  if (request.node->type != DType::f32) return Choice::none_for(request.node->type);
  return Choice::of("vector f32", GeluKernel(request.node));
}

Choice choose_range(const Request& request) {
  return request.node->type == DType::i32
             ? Choice::of("scalar", RangeKernel<int32_t>(request.node))
             : Choice::of("scalar", RangeKernel<int64_t>(request.node));
}

}  // namespace ingot::cpu
