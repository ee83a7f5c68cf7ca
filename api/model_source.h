// Where a model or a tokenizer comes from, as the C interface says it.
#pragma once

#include "ingot/c_api.h"
#include "text/model_source.h"

namespace ingot {

ModelSource source_of(const char* path, const ingot_model_options& options);

}  // namespace ingot
