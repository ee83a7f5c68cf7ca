// Draws the next token from logits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

struct SamplingOptions {
  float temperature = 0;  // 0 is greedy
  size_t top_k = 0;       // 0 is all
  float top_p = 1;
  uint64_t seed = 0;

  bool is_greedy() const { return temperature == 0 || top_k == 1; }
  void check() const;  // fails on a value outside its range
};

class Sampler {
 public:
  // The draw depends only on the logits, the options, and which step of which prompt this is.
  int32_t draw(std::span<const float> logits, const SamplingOptions& options, uint64_t prompt,
               uint64_t step);

 private:
  struct Candidate {
    float weight;
    int32_t id;
  };
  std::vector<Candidate> candidates_;
};

}  // namespace ingot
