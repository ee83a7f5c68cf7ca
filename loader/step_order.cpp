// A depth-first sort without recursion, then one backward pass for what is needed.
#include "loader/step_order.h"

#include <algorithm>
#include <ranges>

#include "runtime/error.h"

namespace ingot {
namespace {

std::vector<Slot> reads_of(const Step& step) {
  std::vector<Slot> reads = step.inputs;
  for (const Block& block : step.blocks) {
    reads.insert(reads.end(), block.captures.begin(), block.captures.end());
  }
  return reads;
}

std::vector<size_t> sorted_order(const std::vector<Step>& steps, Slot first, Slot end) {
  std::vector<std::optional<size_t>> writer(end - first);
  for (size_t index = 0; index < steps.size(); ++index) {
    for (const Slot slot : steps[index].outputs) {
      if (slot != kNoSlot) writer[slot - first] = index;
    }
  }
  enum class State : uint8_t { unseen, open, placed };
  std::vector<State> states(steps.size(), State::unseen);
  std::vector<std::pair<size_t, std::vector<Slot>>> path;
  const auto visit = [&](size_t index) {
    if (states[index] == State::open) {
      fail("the graph has a cycle through {}", steps[index].node->describe());
    }
    if (states[index] == State::placed) return;
    states[index] = State::open;
    path.emplace_back(index, reads_of(steps[index]));
  };

  std::vector<size_t> order;
  for (size_t root = 0; root < steps.size(); ++root) {
    for (visit(root); !path.empty();) {
      auto& [index, reads] = path.back();
      if (reads.empty()) {
        states[index] = State::placed;
        order.push_back(index);
        path.pop_back();
        continue;
      }
      const Slot slot = reads.back();
      reads.pop_back();
      if (slot >= first && writer[slot - first]) visit(*writer[slot - first]);
    }
  }
  return order;
}

}  // namespace

void order_and_prune(Block& block, Slot first, Slot end) {
  std::vector<bool> needed(end - first);
  const auto need = [&](Slot slot) {
    if (slot >= first) {
      needed[slot - first] = true;
    } else if (slot != kNoSlot) {
      block.captures.push_back(slot);
    }
  };
  std::ranges::for_each(block.outputs, need);

  std::vector<Step> kept;
  for (const size_t index : sorted_order(block.steps, first, end) | std::views::reverse) {
    Step& step = block.steps[index];
    for (Slot& slot : step.outputs) {
      if (slot != kNoSlot && !needed[slot - first]) slot = kNoSlot;
    }
    if (std::ranges::all_of(step.outputs, [](Slot slot) { return slot == kNoSlot; })) continue;
    std::ranges::for_each(reads_of(step), need);
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  block.steps = std::move(kept);

  std::erase_if(block.constants, [&](const Block::Constant& constant) {
    return constant.slot >= first && !needed[constant.slot - first];
  });
  std::ranges::sort(block.captures);
  block.captures.erase(std::ranges::unique(block.captures).begin(), block.captures.end());
}

}  // namespace ingot
