// One pass over a linked model, which adds its nodes to a graph.
#pragma once

#include <vector>

#include "fusion/builder.h"
#include "loader/link.h"

namespace ingot {

// Fusion and the fast kernels work on f32, so that type stands in for f16 and bf16.
inline DType carried_type(DType type) {
  return type == DType::f16 || type == DType::bf16 ? DType::f32 : type;
}

// A tensor of the file's graph.
struct Operand {
  Value value = nullptr;  // of the carried type
  DType declared = DType::f32;
  // For integers that f32 arithmetic gives faster, though rounded: what a cast to f32 gives.
  Value as_float = nullptr;
};

class Lowering {
 public:
  Lowering(Builder& builder, size_t slot_count, std::vector<NodeOutput>* inner)
      : builder_(builder), slots_(slot_count), inner_(inner) {}

  Builder& builder() const { return builder_; }
  Operand& at(Slot slot) { return slots_[slot]; }
  Operand carry(Value value) const;
  // Returns the block's outputs.
  std::vector<Operand> run(const Block& block);

 private:
  void run(const Step& step);

  Builder& builder_;
  std::vector<Operand> slots_;
  std::vector<NodeOutput>* inner_;  // or null
};

}  // namespace ingot
