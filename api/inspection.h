// Describes a model's plans as JSON.
#pragma once

#include <string>

#include "ingot/c_api.h"

namespace ingot {

std::string inspect(const ingot_model& handle);

}  // namespace ingot
