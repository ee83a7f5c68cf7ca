// Looks up packed weights by fingerprint, and loads or packs those that are missing.
#include "ops/cpu/weight_store.h"

#include <algorithm>
#include <bit>

#include "ops/cpu/saved_weights.h"
#include "ops/matmul.h"

namespace ingot::cpu {

std::shared_ptr<const PackedWeights> WeightStore::get(Value layer, Precision precision,
                                                      const Probe& probe) {
  const MatMul& op = *layer->as<MatMul>();
  // What the probe finds in each text's first row does not hold for the others.
  const bool of_one_row = precision == Precision::fast && layer->count().is_constant();
  const std::tuple key(layer->inputs[1]->fingerprint, op.gated, op.activation, precision,
                       of_one_row);
  if (auto found = packed_[key].lock()) return found;
  if (std::has_single_bit(packed_.size())) {
    std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });
  }

  // Without a probe, packing costs about as much as hashing the weights and reading them back.
  SavedWeights* saved = precision == Precision::fast ? probing.saved : nullptr;
  const auto load_or = [&](const auto& make) {
    std::shared_ptr<PackedWeights> found = saved ? saved->load(layer, pool_) : nullptr;
    if (found) return found;
    found = make();
    if (saved) saved->add(layer, found);
    return found;
  };
  const auto packed = load_or([&] { return pack(layer, precision, probe); });
  // Every load needs these remainders. `saved` holds them until the layer's kernel does.
  if (saved && packed->refined_above.both < INFINITY) {
    const std::lock_guard lock(packing_remainders_);
    remainders_[packed.get()] = load_or([&] { return pack_remainders(layer, *packed, pool_); });
  }
  packed_[key] = packed;
  return packed;
}

std::shared_ptr<PackedWeights> WeightStore::pack(Value layer, Precision precision,
                                                 const Probe& probe) {
  const WeightMatrix matrix(layer->inputs[1]);
  Encoding encoding{precision == Precision::exact ? Arithmetic::f32 : Arithmetic::i16};
  if (precision == Precision::fast) {
    encoding = choose_encoding(layer, matrix, probe(), threads_);
    if (probing.after_choice) probing.after_choice(layer);
  }
  return std::make_shared<PackedWeights>(matrix, *layer->as<MatMul>(), std::move(encoding), pool_,
                                         threads_);
}

std::shared_ptr<const PackedWeights> WeightStore::remainders_of(Value layer,
                                                                const PackedWeights& codes) {
  const std::lock_guard lock(packing_remainders_);
  if (auto found = remainders_[&codes].lock()) return found;
  std::erase_if(remainders_, [](const auto& entry) { return entry.second.expired(); });
  auto packed = pack_remainders(layer, codes, remainder_pool_);
  remainders_[&codes] = packed;
  return packed;
}

std::shared_ptr<PackedWeights> WeightStore::pack_remainders(Value layer, const PackedWeights& codes,
                                                            PagePool& pool) const {
  return std::make_shared<PackedWeights>(WeightMatrix(layer->inputs[1]), *layer->as<MatMul>(),
                                         Encoding::of_remainders(codes.balance), pool, threads_);
}

bool WeightStore::holds_probed_layers() const {
  return std::ranges::any_of(packed_, [](const auto& entry) {
    return std::get<Precision>(entry.first) == Precision::fast && !entry.second.expired();
  });
}

}  // namespace ingot::cpu
