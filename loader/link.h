// A model with its names resolved to numbered slots, its functions expanded and its nodes in order.
#pragma once

#include <vector>

#include "loader/source.h"

namespace ingot {

struct Operator;
struct Block;

// Where a value is kept while a model is lowered.
using Slot = int;
inline constexpr Slot kNoSlot = -1;

struct BoundAttribute {
  std::string_view name;
  const AttributeValue* value;
};

struct Step {
  const SourceNode* node;
  const Operator* op;  // null for a call of a local function
  int64_t opset;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;  // kNoSlot for those that nothing reads
  std::vector<BoundAttribute> attributes;
  std::vector<Block> blocks;  // the function's body, or one for each attribute that is a graph
};

// A graph, a subgraph or one expansion of a function, less whatever its outputs do not need.
struct Block {
  struct Constant {
    Slot slot;
    const NamedTensor* initializer;
  };
  std::vector<Constant> constants;
  std::vector<Step> steps;
  std::vector<Slot> outputs;
  std::vector<Slot> captures;  // what it reads from the blocks round it
};

// Points into the SourceModel. The graph's inputs take the first slots.
struct LinkedModel {
  Block main;
  size_t slot_count = 0, node_count = 0;
};

LinkedModel link(const SourceModel& model);

}  // namespace ingot
