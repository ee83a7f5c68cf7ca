// Rebuilds a graph node by node, letting a rule replace each.
//
// A rule looks back from the last node of its pattern and never deletes. A node inside the pattern
// that something else reads simply stays, so no rule has to check for that.
#pragma once

#include <functional>
#include <unordered_map>

#include "fusion/builder.h"

namespace ingot {

class Rewriter : public Builder {
 public:
  // Returns a value equal to the node, or null.
  using Rule = std::function<Value(Rewriter&, Value)>;
  using Builder::Builder;

  // Values from before the call are invalid after it, but for inputs and what they lead to.
  void rewrite(const Rule& rule);
  // From now on each value is replaced as its node is. Once nothing reads it, it becomes
  // what it is a reshaping of, or null.
  void follow(std::span<Value> values) { followed_ = values; }
  void prune();

  // Whether absorbing the value, through any reshapes of it, would leave no second copy to compute.
  bool has_one_reader(Value value) const;

 private:
  std::unordered_map<Value, int> readers_;
  std::span<Value> followed_;
};

}  // namespace ingot
