// Runs two kernels that cut the same rows into the same tiles as one.
#include "ops/cpu/row_chain.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

class RowChain final : public Kernel {
 public:
  RowChain(const Kernel& first, const Kernel& second)
      : Kernel(first.node), first_(first), second_(second) {}

  bool joins_sequences() const override { return true; }
  Demand plan(const Frame& frame, size_t sequence) const override {
    Demand demand = second_.plan(frame, sequence);
    demand.scratch_bytes =
        std::max(demand.scratch_bytes, first_.plan(frame, sequence).scratch_bytes);
    return demand;
  }
  void run(const Frame& frame, const Tile& tile) const override {
    first_.run(frame, tile);
    second_.run(frame, tile);
  }

 private:
  const Kernel &first_, &second_;
};

}  // namespace

std::vector<std::unique_ptr<Kernel>> chain_rows(const std::vector<Choice>& choices,
                                                std::vector<const Kernel*>& kernels) {
  const auto shares_rows = [&](const Kernel& kernel) {
    const Choice& choice = choices[kernel.node->id];
    return choice.starts_by_rows && choice.kernels.front().get() == &kernel &&
           kernel.joins_sequences();
  };
  std::vector<std::unique_ptr<Kernel>> chains;
  for (size_t i = 1; i < kernels.size(); ++i) {
    if (!kernels[i - 1]) continue;
    const Kernel& first = *kernels[i - 1];
    const Kernel& second = *kernels[i];
    // A second node with a single kernel would write its result over the first one's input.
    if (!shares_rows(first) || !shares_rows(second) || second.node->inputs[0] != first.node ||
        choices[second.node->id].kernels.size() == 1) {
      continue;
    }
    kernels[i - 1] = chains.emplace_back(std::make_unique<RowChain>(first, second)).get();
    kernels[i] = nullptr;
  }
  std::erase(kernels, nullptr);
  return chains;
}

}  // namespace ingot::cpu
