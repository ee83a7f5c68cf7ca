// Describes a graph in text, and hashes that with its constants. Node::fingerprint would not do:
// it knows a mapped constant by its address.
#include "ops/cpu/probe_key.h"

#include <format>

#include "ops/cpu/digest.h"
#include "ops/cpu/instruction_set.h"
#include "runtime/batch_layout.h"
#include "runtime/os/process.h"
#include "runtime/reference.h"
#include "runtime/tensor_file.h"

namespace ingot::cpu {
namespace {

std::string describe(Value node, Precision level, int uses, const Batch& probe) {
  std::string text = std::format("{} {} {}", name_of(node->type), static_cast<int>(level), uses);
  if (node->op) text += std::format(" {}({})", node->op->name(), node->op->attributes());
  if (node->is_input()) text += " input";
  for (const Value input : node->inputs) text += std::format(" {}", input->id);
  for (const Sequence& sequence : probe.sequences) {
    text += to_string(evaluate(node->shape, sequence.bindings));
  }
  return text + "\n";
}

}  // namespace

std::string probe_key(const Graph& graph, Value last, std::span<const Precision> levels,
                      const Batch& probe, int threads) {
  const std::string build = build_id();
  if (build.empty()) return {};
  std::string label = std::format("{} {} {}\n", INGOT_VERSION, build, instruction_set().name);
  for (const Sequence& sequence : probe.sequences) label += to_string(sequence.bindings);

  const std::span nodes = std::span(graph.nodes()).first(last->id + 1);
  const std::vector<int> uses = graph.use_counts();
  std::vector<Bytes> parts(nodes.size());  // by node id
  for (const Value node : nodes) {
    label += describe(node, levels[node->id], uses[node->id], probe);
    if (node->is_constant()) parts[node->id] = node->constant.bytes();
  }
  BatchLayout layout(graph);
  layout.update(probe.sequences);
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i];
    if (input->id > last->id || uses[input->id] == 0) continue;
    parts[input->id] = {static_cast<const std::byte*>(probe.inputs[i]),
                        layout.total(input) * size_of(input->type)};
  }

  const Digest digest = digest_of(label, parts, threads, [&](size_t id, Bytes chunk) {
    const MappedFile* file = file_of(nodes[id]->constant);
    if (!file) return digest_of(chunk);
    // That is faster than faulting the pages in, and they are not wanted again.
    std::array<std::byte, kDigestChunk> copy;
    file->read(chunk, copy.data());
    if (chunk.end() == parts[id].end()) release_sources(nodes[id]);
    return digest_of({copy.data(), chunk.size()});
  });
  return std::format("{:016x}{:016x}", digest[0], digest[1]);
}

}  // namespace ingot::cpu
