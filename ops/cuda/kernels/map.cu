// The kernels that map elements to elements.
#include "ops/cuda/kernels/map.h"

#include "ops/cuda/kernels/positions.cuh"

namespace ingot::cuda {
namespace {

template <class Wide>
__global__ void map_elements(const __grid_constant__ Map map, SizeTable sizes) {
  const int64_t count = sizes.at(map.count, blockIdx.x);
  const int inputs = arity(map.function);
  take_turn();
  for_each_index(count, [&](int64_t index) {
    const Wide a = load<Wide>(map.inputs[0], index, sizes);
    const Wide b = inputs > 1 ? load<Wide>(map.inputs[1], index, sizes) : 0;
    const Wide c = inputs > 2 ? load<Wide>(map.inputs[2], index, sizes) : 0;
    Wide value = apply(map.function, a, b, c);
    if constexpr (std::is_floating_point_v<Wide>) value = activate(map.activation, value);
    const Operand& result = map.result.operand;
    store(result.data, result.type, position_of(map.result, index, sizes), value);
  });
}

__global__ void rotate_halves(const __grid_constant__ Map map, SizeTable sizes) {
  const int64_t pairs = sizes.at(map.count, blockIdx.x) / 2;
  const int half = map.rotary_half;
  take_turn();
  for_each_index(pairs, [&](int64_t pair) {
    const int64_t first = pair + divide(pair, half).whole * half;
    const float a = load<float>(map.inputs[0], first, sizes);
    const float b = load<float>(map.inputs[0], first + half, sizes);
    const auto turn = [&](int64_t index, float straight, float across) {
      const Operand& result = map.result.operand;
      store(result.data, result.type, position_of(map.result, index, sizes),
            straight * load<float>(map.inputs[1], index, sizes) +
                across * load<float>(map.inputs[2], index, sizes));
    };
    turn(first, a, -b);
    turn(first + half, b, a);
  });
}

struct Copy {
  uint4* to;
  const uint4* from;
  int64_t count;
};

__global__ void copy_words(Copy copy, SizeTable /*sizes*/) {
  const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  take_turn();
  if (at < copy.count) copy.to[at] = copy.from[at];
}

}  // namespace

bool kernels_can_overlap() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, copy_words), "loading the kernels");
  return attributes.ptxVersion >= 90;
}

void launch_copy(const Queue& queue, void* to, const void* from, size_t bytes) {
  const int64_t count = bytes / sizeof(uint4);
  launch_kernel(copy_words, queue, {divide_up(count, kBlockThreads), 1, kBlockThreads},
                Copy{static_cast<uint4*>(to), static_cast<const uint4*>(from), count});
}

void launch(const Queue& queue, const Map& map, int64_t most_elements) {
  if (map.rotary_half > 0) {
    return launch_kernel(rotate_halves, queue,
                         grid_of_sequences(queue, divide_up(most_elements / 2, kBlockThreads)),
                         map);
  }
  launch_kernel(map.on_integers ? map_elements<int64_t> : map_elements<float>, queue,
                grid_of_sequences(queue, divide_up(most_elements, kBlockThreads)), map);
}

}  // namespace ingot::cuda
