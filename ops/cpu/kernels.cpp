// Looks up a node's kernels, and runs the reference evaluation where there are none.
#include "ops/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <format>

#include "ops/along_axis.h"
#include "ops/attention.h"
#include "ops/cpu/workspace.h"
#include "ops/elementwise.h"
#include "ops/generators.h"
#include "ops/indexing.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/rotary.h"

namespace ingot::cpu {
namespace {

struct Entry {
  std::string_view op;
  Choice (*choose)(const Request&);
};

constexpr std::array<Entry, 12> kTable{{
    {Attention::kName, choose_attention},
    {Concat::kName, choose_concat},
    {Elementwise::kName, choose_elementwise},
    {Gather::kName, choose_gather},
    {Gelu::kName, choose_gelu},
    {LayerNorm::kName, choose_layer_norm},
    {MatMul::kName, choose_matmul},
    {Range::kName, choose_range},
    {Reduce::kName, choose_reduce},
    {Rotary::kName, choose_rotary},
    {Softmax::kName, choose_softmax},
    {ViewOp::kName, choose_view},
}};

class ReferenceKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  Demand plan(const Frame& frame, size_t sequence) const override {
    for (std::vector<Tensor>& operands : CpuWorkspace::of(frame).operands) {
      while (operands.size() <= node->inputs.size())
        operands.emplace_back().shape.reserve(kMaxRank);
    }
    return {count(frame, sequence) > 0 ? 1 : 0};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const std::span operands(CpuWorkspace::of(frame).operands[tile.thread]);
    const size_t inputs = node->inputs.size();
    for (size_t i = 0; i <= inputs; ++i) {
      const Value value = i < inputs ? node->inputs[i] : node;
      operands[i].type = value->type;
      operands[i].data = frame.at(value, tile.sequence);
      operands[i].shape.clear();
      for (const Dim& size : value->shape) {
        operands[i].shape.push_back(size.evaluate(frame.bindings(tile.sequence)));
      }
    }
    node->op->evaluate(operands.first(inputs), operands[inputs], frame.bindings(tile.sequence));
  }
};

}  // namespace

Choice Choice::none_for(DType type) { return {std::format("no kernel for {}", name_of(type))}; }

Choice choose_kernels(const Request& request) {
  const auto entry = std::ranges::find(kTable, request.node->op->name(), &Entry::op);
  Choice choice =
      entry == kTable.end() ? Choice{"no kernel for this operator"} : entry->choose(request);
  if (!choice.kernels.empty()) return choice;
  return Choice::of("reference: " + choice.name, ReferenceKernel(request.node)).unaligned();
}

}  // namespace ingot::cpu
