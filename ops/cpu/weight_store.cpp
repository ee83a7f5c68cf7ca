// Looks up packed weights by fingerprint, and packs those that are missing.
#include "ops/cpu/weight_store.h"

#include "ops/matmul.h"

namespace ingot::cpu {

const PackedWeights& WeightStore::get(Value layer, Precision precision, const Probe& probe) {
  const Value weights = layer->inputs[1];
  const bool gated = layer->as<MatMul>()->gated;
  const std::tuple key(weights->fingerprint, gated, precision);
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;

  const WeightMatrix matrix(weights);
  Encoding encoding{precision == Precision::exact ? Arithmetic::f32 : Arithmetic::i16};
  if (precision == Precision::fast) encoding = choose_encoding(layer, matrix, probe(), threads_);
  return packed_.try_emplace(key, matrix, gated, std::move(encoding), pool_, threads_)
      .first->second;
}

}  // namespace ingot::cpu
