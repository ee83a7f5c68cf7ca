// One rule for each kind of operator.
#include "ops/work.h"

#include <algorithm>

#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"

namespace ingot {
namespace {

double count_of(Value value, Bindings bindings) {
  return static_cast<double>(value->count().evaluate(bindings));
}

double bytes_of(Value value, Bindings bindings) {
  return count_of(value, bindings) * size_of(value->type);
}

void add_attention(const Attention& op, Bindings bindings, Work& work) {
  const AttentionProblem problem = op.bind(bindings);
  double scores = 0;
  for (int64_t query = 0; query < problem.queries; ++query) {
    scores += std::max<int64_t>(problem.end_key(query) - problem.first_key(query), 0);
  }
  const double batch = problem.batch, width = problem.head_size + problem.value_size;
  work.operations += 2 * batch * problem.heads * scores * width;
  work.bytes += batch * problem.heads * problem.queries * width * sizeof(float);
  const double keys_and_values = batch * problem.kv_heads * problem.keys * width;
  if (op.cache_layer) {
    work.packed_numbers += keys_and_values;
  } else {
    work.bytes += keys_and_values * sizeof(float);
  }
}

// The sequences share static operands, which count only for the first.
void add_sequence(Value node, Bindings bindings, bool is_first, Work& work) {
  if (const auto* attention = node->as<Attention>())
    return add_attention(*attention, bindings, work);
  if (node->as<ViewOp>() != nullptr || node->as<Gather>() != nullptr) {
    // These read only what they write.
    const double written = bytes_of(node, bindings);
    work.bytes += written + std::min(written, bytes_of(node->inputs[0], bindings));
    return;
  }
  work.bytes += bytes_of(node, bindings);
  double elements = count_of(node, bindings);
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const Value input = node->inputs[i];
    elements = std::max(elements, count_of(input, bindings));
    if (input->is_static && !is_first) continue;
    if (i == 1 && is_linear_layer(node)) {
      work.packed_numbers += count_of(input, bindings);
    } else {
      work.bytes += bytes_of(input, bindings);
    }
  }
  if (const auto* matmul = node->as<MatMul>()) {
    const double depth = node->inputs[0]->shape.back().evaluate(bindings);
    work.operations += 2 * depth * count_of(node, bindings) * (matmul->gated ? 2 : 1);
  } else if (node->as<Concat>() == nullptr) {
    work.operations += elements;
  }
}

}  // namespace

Work work_of(Value node, std::span<const Sequence> sequences) {
  Work work;
  for (const Sequence& sequence : sequences) {
    add_sequence(node, sequence.bindings, &sequence == sequences.data(), work);
  }
  return work;
}

}  // namespace ingot
