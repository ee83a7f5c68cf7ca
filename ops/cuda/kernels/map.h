// What maps elements to elements: Elementwise, Gelu, View, Concat, Range and Rotary.
#pragma once

#include "ops/cuda/kernels/positions.h"

namespace ingot::cuda {

// result = activation(function(inputs)). An input without data gives its own positions.
struct Map {
  Function function = Function::cast;
  Activation activation = Activation::none;
  bool on_integers = false;  // else on f32
  int rotary_half = 0;       // if not 0, the map is Rotary, on rows of twice this width
  Size count;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Operand sets its own type
  Strided inputs[3]{};
  Strided result;
};

void launch(const Queue& queue, const Map& map, int64_t most_elements);

// Whether the code that this device runs was built for sm_90 or later: see await_inputs.
bool kernels_can_overlap();

// Between pinned and device memory. For few bytes this is quicker than a copy engine's hand-over.
// The addresses and the size are multiples of 16.
void launch_copy(const Queue& queue, void* to, const void* from, size_t bytes);

}  // namespace ingot::cuda
