// The work that `bench` repeats, on synthetic input.
#pragma once

#include <chrono>
#include <memory>

#include "arguments.h"

namespace run_model {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Timing {
  double seconds = 0;
  // For generation: the time until every prompt has its first token, and the tokens after that.
  double prompt_seconds = 0;
  size_t decoded_tokens = 0;
};

class Workload {
 public:
  virtual ~Workload() = default;
  virtual Timing run() = 0;
  virtual ingot::Profiler profiler() = 0;

  std::string job;               // "embed", "generate" or "run"
  std::vector<int64_t> lengths;  // of the sequences; empty if the input is not tokens
  size_t new_tokens = 0;         // for each sequence
  std::vector<std::pair<std::string, ingot::Shape>> input_shapes;  // for "run"
};

std::unique_ptr<Workload> make_workload(const ingot::Model& model, const BenchArguments& arguments);

// For a model with too few positions: the same, with the sizes that were not given halved this many
// times. Nothing if all were given, or they can be no smaller.
std::optional<BenchArguments> with_halved_defaults(const ingot::Model& model,
                                                   BenchArguments arguments, int halvings);

}  // namespace run_model
