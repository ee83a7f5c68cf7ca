// How Python calls the library: without the GIL, and listening for signals and cancellers.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>
#include <type_traits>

#include "ingot/ingot.h"

namespace ingot_python {

namespace nb = nanobind;

// Runs `work` without the GIL. Raises what a signal's handler raised, if that is why it ended.
void run_released(const std::function<void()>& work);

template <class Work>
auto released(const Work& work) {
  std::optional<std::invoke_result_t<Work>> result;
  run_released([&] { result.emplace(work()); });
  return std::move(*result);
}

// Bytes that are not UTF-8, as a file's name may hold, become escapes.
nb::str to_str(std::string_view text);

void bind_calls(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_models(nb::module_& module);
void bind_text_jobs(nb::module_& module);
void bind_attention(nb::module_& module);

}  // namespace ingot_python
