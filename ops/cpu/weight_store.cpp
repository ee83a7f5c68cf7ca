// Looks up packed weights by fingerprint, and packs those that are missing.
#include "ops/cpu/weight_store.h"

#include "ops/matmul.h"

namespace ingot::cpu {

std::shared_ptr<const PackedWeights> WeightStore::get(Value layer, Precision precision,
                                                      const Probe& probe) {
  const Value weights = layer->inputs[1];
  const bool gated = layer->as<MatMul>()->gated;
  const std::tuple key(weights->fingerprint, gated, precision);
  if (auto found = packed_[key].lock()) return found;
  std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });

  const WeightMatrix matrix(weights);
  Encoding encoding{precision == Precision::exact ? Arithmetic::f32 : Arithmetic::i16};
  if (precision == Precision::fast) encoding = choose_encoding(layer, matrix, probe(), threads_);
  auto packed =
      std::make_shared<const PackedWeights>(matrix, gated, std::move(encoding), pool_, threads_);
  packed_[key] = packed;
  return packed;
}

}  // namespace ingot::cpu
