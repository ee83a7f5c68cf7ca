// The conventions for a text model's inputs.
#include "engine/token_inputs.h"

#include <algorithm>

namespace ingot {

Role role_of(const Port& input) {
  const std::string& name = input.name;
  if (name == kIdsInput) return Role::ids;
  if (name == "attention_mask" || name == "input_mask") return Role::mask;
  if (name == "token_type_ids" || name == "segment_ids") return Role::type_ids;
  if (name == "position_ids" || name == "cache_position") return Role::positions;
  if (name == "use_cache_branch") return Role::use_cache;
  return name.starts_with("past") && is_float(input.type) ? Role::past : Role::other;
}

bool takes_tokens(const OnnxModel& model) {
  return std::ranges::count(model.inputs(), Role::ids, role_of) > 0;
}

bool has_past(const OnnxModel& model) {
  return std::ranges::count(model.inputs(), Role::past, role_of) > 0;
}

std::vector<size_t> present_outputs(const OnnxModel& model) {
  std::vector<size_t> presents;
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    if (model.outputs()[i].name.starts_with("present")) presents.push_back(i);
  }
  return presents;
}

std::optional<Shape> shape_for_tokens(const Port& input, const Dim& batch, const Dim& length,
                                      const Dim& past) {
  const Role role = role_of(input);
  const std::vector<DeclaredSize> declared = input.shape.value_or(std::vector<DeclaredSize>(2));
  const size_t rank = declared.size();
  if (role == Role::other) return std::nullopt;
  if (role == Role::use_cache) return Shape(rank, 1);
  if (role == Role::past) {
    // [batch, heads, positions, channels], perhaps under an axis that stacks keys and values.
    if (rank != 4 && rank != 5) return std::nullopt;
    Shape shape;
    for (size_t axis = 0; axis < rank; ++axis) {
      const bool varies = axis == rank - 4 || axis == rank - 2;
      if (!varies && !declared[axis].value) return std::nullopt;
      shape.push_back(!varies ? *declared[axis].value : axis == rank - 4 ? batch : past);
    }
    return shape;
  }
  if (rank == 1 && role == Role::positions) return Shape{length};
  if (rank == 4 && role == Role::mask) {
    // A table by position, which may be larger than the sequence.
    const Dim side = declared[3].value ? *declared[3].value : past + length;
    return Shape{batch, 1, side, side};
  }
  if (rank != 2) return std::nullopt;
  return Shape{batch, role == Role::mask ? past + length : length};
}

}  // namespace ingot
