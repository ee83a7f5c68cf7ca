// Any bytes as an entry of the weight cache. With `--seed-entry=FILE`, it first saves a true one.
#include <algorithm>
#include <cmath>

#include "ops/cpu/digest.h"
#include "ops/cpu/saved_weights.h"
#include "ops/matmul.h"
#include "tests/fuzz/harness.h"

namespace ingot::cpu {
namespace {

SavedWeights open_entry() {
  return {DiskCache(scratch_folder(), 1 << 20), [] { return "key"; }, 1};
}

Digest digest_of_contents(PackedWeights& weights) {
  std::vector<Bytes> parts;
  for (const std::span<float> part : weights.contents()) parts.push_back(std::as_bytes(part));
  return digest_of("", parts, 1);
}

// Layers of each arithmetic, plain and gated, and what packing them gives.
struct Layers {
  Layers() {
    SavedWeights saved = open_entry();
    PagePool pool;
    for (int64_t depth = 3; depth < 7; ++depth) {
      const Tensor matrix = Tensor::zeros(DType::f32, {depth, 4});
      for (int64_t i = 0; i < matrix.count(); ++i) matrix.set(i, std::sin(static_cast<double>(i)));
      const MatMul op{.gated = depth > 4};
      const Value layer =
          graph.add(op, {graph.add_input("x", DType::f32, {1, depth}), graph.add_constant(matrix)});
      const auto packed = std::make_shared<PackedWeights>(
          WeightMatrix(layer->inputs[1]), op,
          depth % 2 > 0 ? Encoding{Arithmetic::i8, Balance(depth)} : Encoding{Arithmetic::i16},
          pool, 1);
      saved.add(layer, packed);
      digests.emplace_back(layer, digest_of_contents(*packed));
    }
    saved.save();
    entry = *std::filesystem::directory_iterator(scratch_folder());
    bytes = MappedFile(entry).text();
  }

  Graph graph;
  std::vector<std::pair<Value, Digest>> digests;
  std::filesystem::path entry;
  std::string bytes;
};

const Layers& layers() {
  static const Layers made;
  return made;
}

// The hashes do not stop forgery, and a fuzzer that watched comparisons would forge them. So this
// target is run without that help.
void use(std::string_view bytes) {
  write_file(layers().entry, bytes);
  SavedWeights saved = open_entry();
  PagePool pool;
  for (const auto& [layer, digest] : layers().digests) {
    const auto loaded = saved.load(layer, pool);
    require(loaded || !bytes.starts_with(layers().bytes), "a whole entry is used");
    require(!loaded || digest_of_contents(*loaded) == digest, "a damaged layer is not used");
  }
}

}  // namespace
}  // namespace ingot::cpu

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view kOption = "--seed-entry=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (!argument.starts_with(kOption)) continue;
    ingot::write_file(argument.substr(kOption.size()), ingot::cpu::layers().bytes);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::cpu::use(ingot::text_of(data, size));
  return 0;
}
