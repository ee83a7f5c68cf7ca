// A model's packed weights, which its programs share and own.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "ops/cpu/packed_weights.h"
#include "ops/cpu/probe.h"

namespace ingot::cpu {

class SavedWeights;

class WeightStore {
 public:
  explicit WeightStore(int threads) : threads_(threads) {}

  // Packs a linear layer's weights, the first time that they are asked for. `fast` needs a probe.
  std::shared_ptr<const PackedWeights> get(Value layer, Precision precision, const Probe& probe);
  bool holds_probed_layers() const;
  // What the layer's i8 codes left out. Any thread may ask, during a run too.
  std::shared_ptr<const PackedWeights> remainders_of(Value layer, const PackedWeights& codes);

  // Set while a program with a probe is being compiled.
  struct Probing {
    SavedWeights* saved = nullptr;
    std::function<void(Value layer)> after_choice;  // the probe's frame is no longer in use
  } probing;

 private:
  std::shared_ptr<PackedWeights> pack(Value layer, Precision precision, const Probe& probe);
  std::shared_ptr<PackedWeights> pack_remainders(Value layer, const PackedWeights& codes,
                                                 PagePool& pool) const;

  int threads_;
  PagePool pool_;  // in the order of use, so that fetching past one matrix starts on the next
  std::map<std::tuple<uint64_t, bool, Activation, Precision, bool>,
           std::weak_ptr<const PackedWeights>>
      packed_;

  std::mutex packing_remainders_;
  PagePool remainder_pool_;
  // Whoever holds remainders holds their codes, so no other codes can take that address.
  std::map<const PackedWeights*, std::weak_ptr<const PackedWeights>> remainders_;
};

}  // namespace ingot::cpu
