// The modules of sentence-transformers that change a pooled vector.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "text/sentence_files.h"

namespace ingot {

// Changes the vector in place, and perhaps its size.
using VectorStep = std::function<void(std::vector<float>& vector)>;

// `width` is that of the vectors that come in, and becomes that of those that go out.
VectorStep read_dense(const SentenceModule& module, size_t& width);
VectorStep read_layer_norm(const SentenceModule& module, size_t width);

// Scales to unit length, and leaves zeros as they are.
void normalize(std::span<float> vector);

}  // namespace ingot
