// One graph's entry in the disk cache: its layers as the probe chose and packed them.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "ops/cpu/packed_weights.h"
#include "runtime/os/disk_cache.h"

namespace ingot::cpu {

// Layers are asked for in the same order every time. Each is either loaded, or packed and added.
class SavedWeights {
 public:
  // `key` hashes all that the layers depend on.
  SavedWeights(DiskCache cache, std::function<std::string()> key, int threads);

  // Null if the entry is missing, or damaged here or earlier.
  std::shared_ptr<PackedWeights> load(Value layer, PagePool& pool);
  void add(Value layer, std::shared_ptr<PackedWeights> weights);
  // Writes the entry, unless every layer came from it.
  void save() const;

 private:
  std::shared_ptr<PackedWeights> read_layer(Value layer, PagePool& pool);
  std::string label_of(Value layer) const;

  DiskCache cache_;
  std::function<std::string()> make_key_;
  std::string key_;
  int threads_;
  std::unique_ptr<const MappedFile> file_;
  size_t position_ = 0;
  std::vector<std::pair<Value, std::shared_ptr<PackedWeights>>> layers_;
  bool added_ = false;
};

}  // namespace ingot::cpu
