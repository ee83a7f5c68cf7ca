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
  float min_p = 0;               // drops tokens less likely than this share of the likeliest
  float repetition_penalty = 1;  // divides a seen token's logit, or multiplies a negative one

  bool is_greedy() const { return temperature == 0 || top_k == 1; }
  bool is_arg_max() const { return is_greedy() && repetition_penalty == 1; }
  void check() const;  // fails on a value outside its range
};

class Sampler {
 public:
  // The draw depends only on the logits, the tokens so far, the options, and which step of which
  // prompt this is.
  int32_t draw(std::span<const float> logits, std::span<const int32_t> seen,
               const SamplingOptions& options, uint64_t prompt, uint64_t step);

 private:
  struct Candidate {
    float weight;
    int32_t id;
    // The better comes first.
    bool operator<(const Candidate& other) const {
      return weight > other.weight || (weight == other.weight && id < other.id);
    }
  };

  std::span<const float> penalised(std::span<const float> logits, std::span<const int32_t> seen,
                                   float penalty);
  void keep_largest(std::span<const float> logits, size_t count);
  void weigh(std::span<const float> logits, float temperature);
  void keep_at_least(float least);
  void keep_nucleus(double mass);

  std::vector<float> logits_, weights_;
  std::vector<Candidate> candidates_, sieve_, border_;
};

}  // namespace ingot
