// oneDNN, loaded when first needed. Starting it takes time and memory, and most models never call
// it.
#pragma once

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

namespace ingot::cpu {

struct OneDnn {
  decltype(&dnnl_sgemm) sgemm;
  decltype(&dnnl_set_max_cpu_isa) set_max_cpu_isa;
  decltype(&dnnl_status2str) status2str;
};

const OneDnn& onednn();

}  // namespace ingot::cpu
