// The table of CPU kernels: which ones run a node.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ops/cpu/arithmetic.h"
#include "runtime/kernel.h"

namespace ingot::cpu {

class WeightStore;

struct Request {
  Value node;
  Precision precision;  // `exact` for a node that may not be narrowed
  WeightStore& weights;
  const std::function<Frame()>& probe;  // see Probe
  const Dim* text_length;  // null unless every sequence is a whole text, of this many tokens
};

struct Choice {
  std::string name;  // or, without kernels, why there are none
  std::vector<std::unique_ptr<Kernel>> kernels;
  bool packs_weights = false;  // so it does not read input 1 when it runs
  // Its first kernel reads only input 0's rows `share_of(rows, tile)`, whatever the count of tiles.
  bool starts_by_rows = false;
  bool reads_unaligned = false;  // so a mapped input needs no copy

  template <class... Kernels>
  static Choice of(std::string name, Kernels... kernels) {
    Choice choice{std::move(name)};
    (choice.kernels.push_back(std::make_unique<Kernels>(std::move(kernels))), ...);
    return choice;
  }
  Choice unaligned() && {
    reads_unaligned = true;
    return std::move(*this);
  }
  static Choice none_for(DType type);
};

// Falls back on the operator's reference evaluation.
Choice choose_kernels(const Request& request);

Choice choose_attention(const Request& request);
Choice choose_concat(const Request& request);
Choice choose_elementwise(const Request& request);
Choice choose_gather(const Request& request);
Choice choose_gelu(const Request& request);
Choice choose_layer_norm(const Request& request);
Choice choose_linear(const Request& request);
Choice choose_matmul(const Request& request);
Choice choose_range(const Request& request);
Choice choose_reduce(const Request& request);
Choice choose_rotary(const Request& request);
Choice choose_softmax(const Request& request);
Choice choose_view(const Request& request);

// Tiles for a pass over memory: each long enough to hide the cost of handing it out.
constexpr int64_t streaming_tiles(int64_t elements) { return divide_up(elements, 8192); }
constexpr int64_t streaming_tiles(int64_t elements, int64_t pieces) {
  return std::min(streaming_tiles(elements), pieces);
}

// A kernel whose tiles are runs of the node's elements.
class StreamingKernel : public Kernel {
 public:
  using Kernel::Kernel;
  Demand plan(const Frame& frame, size_t sequence) const override {
    return {streaming_tiles(count(frame, sequence))};
  }

 protected:
  Interval elements(const Frame& frame, const Tile& tile) const {
    return share_of(count(frame, tile.sequence), tile);
  }
};

}  // namespace ingot::cpu
