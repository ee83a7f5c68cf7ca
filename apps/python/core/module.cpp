// The extension ingot._core, which the package's Python classes wrap.
#include "call.h"

NB_MODULE(_core, module) {
  using namespace ingot_python;
  nb::set_leak_warnings(false);  // objects that daemon threads hold are never freed
  module.attr("version") = to_str(ingot::version());
  bind_calls(module);
  bind_tensors(module);
  bind_models(module);
  bind_text_jobs(module);
  bind_attention(module);
}
