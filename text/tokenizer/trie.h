// Finds the keys that a text starts with.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace ingot {

class Trie {
 public:
  // A key's value is its index; of equal keys, the last counts. Empty keys are never found.
  explicit Trie(const std::vector<std::string_view>& keys = {});

  // Calls `visit(size, index)` for each such key, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    const Node* node = nodes_.data();
    for (size_t size = 1; size <= text.size(); ++size) {
      const char* labels = labels_.data();
      const void* label = std::memchr(labels + node[0].children, text[size - 1],
                                      node[1].children - node[0].children);
      if (!label) return;
      node = nodes_.data() + (static_cast<const char*>(label) - labels);
      if (node->key >= 0) visit(size, node->key);
    }
  }

 private:
  // Nodes are in breadth-first order, so one's children end where those of the next begin.
  struct Node {
    uint32_t children = 0;
    int32_t key = -1;
  };

  std::vector<Node> nodes_;
  std::vector<char> labels_;  // The byte that leads to each node.
};

}  // namespace ingot
