// How a model's token states become one vector, by the caller's options and else by
// sentence-transformers' files.
#pragma once

#include <filesystem>

#include "text/embedder.h"

namespace ingot {

// Fills in what the files say and the options do not. `pooled_by_graph` means that the graph has
// an output with the finished vector. Fails if the pooling is unknown, or a step is not supported.
EmbedOptions complete_options(EmbedOptions options, const std::filesystem::path& model_file,
                              bool pooled_by_graph);

}  // namespace ingot
