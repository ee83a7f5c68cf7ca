// Uploads and packs weights.
#include "ops/cuda/weights.h"

#include "ops/cuda/kernels/products.h"
#include "runtime/reference.h"

namespace ingot::cuda {

Memory Weights::upload(Value value) const {
  const Tensor tensor = evaluate_static(value);
  Memory memory(Memory::Kind::device, tensor.bytes().size());
  stream_.copy(memory.data(), tensor.data, memory.size());
  stream_.wait();
  release_sources(value);
  return memory;
}

Weights::Handle Weights::plain(Value value) {
  Handle& handle = by_fingerprint_[{value->fingerprint, std::nullopt}];
  if (!handle) handle = std::make_shared<Memory>(upload(value));
  return handle;
}

Weights::Handle Weights::packed(Value value, DType type) {
  const std::pair key{value->fingerprint, std::optional(type)};
  if (const auto known = by_fingerprint_.find(key); known != by_fingerprint_.end()) {
    return known->second;
  }
  const int64_t outputs = value->shape.back().constant_term();
  const int64_t depth = value->rank() == 2 ? value->shape[0].constant_term() : 1;
  const Memory source = upload(value);
  const Memory flag(Memory::Kind::device, sizeof(int));
  const Handle packed = std::make_shared<Memory>(
      Memory::Kind::device, round_up(outputs, kOutputTile) * depth * size_of(type));
  stream_.zero(flag.data(), flag.size());
  launch(Queue{.stream = stream_.handle()},
         Packing{reinterpret_cast<const float*>(source.data()), depth, outputs, packed->data(),
                 type, reinterpret_cast<int*>(flag.data())});
  int misfit = 0;
  stream_.copy(&misfit, flag.data(), sizeof misfit);
  stream_.wait();
  return by_fingerprint_[key] = misfit != 0 ? nullptr : packed;
}

void Weights::drop_unused() {
  std::erase_if(by_fingerprint_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace ingot::cuda
