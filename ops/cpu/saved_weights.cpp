// An entry is a header and the contents of each layer in turn, then of its remainders if it refines
// large rows. All sizes come from the graph.
#include "ops/cpu/saved_weights.h"

#include <format>

#include "ops/cpu/digest.h"
#include "ops/matmul.h"
#include "runtime/error.h"

namespace ingot::cpu {
namespace {

struct Header {
  Digest digest;  // of the key, the layer's number and its contents
  int64_t numbers_per_word;
  bool operator==(const Header&) const = default;
};

Header header_of(const PackedWeights& weights, const Digest& digest) {
  return {digest, numbers_per_word(weights.arithmetic)};
}

std::vector<Bytes> bytes_of(PackedWeights& weights) {
  std::vector<Bytes> parts;
  for (const std::span<float> part : weights.contents()) parts.push_back(std::as_bytes(part));
  return parts;
}

}  // namespace

SavedWeights::SavedWeights(DiskCache cache, std::function<std::string()> key, int threads)
    : cache_(std::move(cache)), make_key_(std::move(key)), key_(make_key_()), threads_(threads) {
  if (!key_.empty()) file_ = cache_.find(key_);
}

std::string SavedWeights::label_of(Value layer) const {
  return std::format("{} {}", key_, layer->id);
}

std::shared_ptr<PackedWeights> SavedWeights::load(Value layer, PagePool& pool) {
  if (!file_) return nullptr;
  try {
    return layers_.emplace_back(layer, read_layer(layer, pool)).second;
  } catch (const Error&) {
    file_.reset();
    return nullptr;
  }
}

// The copy is what is verified and used. So it lies on huge pages whatever the file system, and
// nothing that later happens to the file can reach a result.
std::shared_ptr<PackedWeights> SavedWeights::read_layer(Value layer, PagePool& pool) {
  const auto take = [&](size_t size) {
    if (size > file_->bytes().size() - position_) fail("the entry is cut short");
    return file_->bytes().subspan(std::exchange(position_, position_ + size), size);
  };
  Header header{};
  file_->read(take(sizeof header), &header);
  const Shape& shape = layer->inputs[1]->shape;
  const int64_t depth = shape[0].constant_term();
  const bool is_i8 = header.numbers_per_word == numbers_per_word(Arithmetic::i8);
  const auto weights = std::make_shared<PackedWeights>(
      depth, shape[1].constant_term(), *layer->as<MatMul>(),
      is_i8 ? Encoding{Arithmetic::i8, Balance(depth)} : Encoding{Arithmetic::i16}, pool);

  const std::vector<Bytes> parts = bytes_of(*weights);
  std::vector<Bytes> sources;
  sources.reserve(parts.size());
  for (const Bytes part : parts) sources.push_back(take(part.size()));
  const Digest digest = digest_of(label_of(layer), parts, threads_, [&](size_t part, Bytes chunk) {
    file_->read(sources[part].subspan(chunk.data() - parts[part].data(), chunk.size()),
                const_cast<std::byte*>(chunk.data()));
    return digest_of(chunk);
  });
  if (header != header_of(*weights, digest)) fail("the entry is damaged");
  return weights;
}

void SavedWeights::add(Value layer, std::shared_ptr<PackedWeights> weights) {
  layers_.emplace_back(layer, std::move(weights));
  added_ = true;
}

void SavedWeights::save() const {
  if (!added_ || key_.empty()) return;
  std::vector<Header> headers(layers_.size());
  std::vector<Bytes> entry;
  uint64_t size = 0;
  for (size_t i = 0; i < layers_.size(); ++i) {
    entry.push_back(std::as_bytes(std::span(&headers[i], 1)));
    for (const Bytes part : bytes_of(*layers_[i].second)) entry.push_back(part);
  }
  for (const Bytes part : entry) size += part.size();
  // A model that was overwritten while it was being packed must not leave an entry for the old one.
  if (!cache_.accepts(size) || make_key_() != key_) return;
  for (size_t i = 0; const auto& [layer, weights] : layers_) {
    headers[i++] = header_of(*weights, digest_of(label_of(layer), bytes_of(*weights), threads_));
  }
  cache_.store(key_, entry);
}

}  // namespace ingot::cpu
