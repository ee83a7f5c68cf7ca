// Finds oneDNN where the loader would have, had Ingot been linked with it.
#include "ops/cpu/onednn.h"

#include "runtime/os/shared_library.h"

namespace ingot::cpu {
namespace {

template <class Function>
Function* find(const char* symbol) {
  return reinterpret_cast<Function*>(load_symbol(INGOT_ONEDNN_SONAME, symbol));
}

}  // namespace

const OneDnn& onednn() {
  static const OneDnn functions{find<decltype(dnnl_sgemm)>("dnnl_sgemm"),
                                find<decltype(dnnl_set_max_cpu_isa)>("dnnl_set_max_cpu_isa"),
                                find<decltype(dnnl_status2str)>("dnnl_status2str")};
  return functions;
}

}  // namespace ingot::cpu
