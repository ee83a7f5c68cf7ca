// What each input of a text model is for, going by the names that exporters agree on.
#pragma once

#include <optional>
#include <vector>

#include "loader/onnx_model.h"

namespace ingot {

inline constexpr const char* kIdsInput = "input_ids";

enum class Role { ids, mask, type_ids, positions, past, use_cache, other };

Role role_of(const Port& input);
bool takes_tokens(const OnnxModel& model);
bool has_past(const OnnxModel& model);
// The outputs that feed the inputs whose role is `past`, in the same order.
std::vector<size_t> present_outputs(const OnnxModel& model);

// The input's shape for `batch` sequences of `length` new tokens after `past` earlier ones.
// It has none if its role is `other`, or its declaration leaves the heads unknown.
std::optional<Shape> shape_for_tokens(const Port& input, const Dim& batch, const Dim& length,
                                      const Dim& past);

}  // namespace ingot
