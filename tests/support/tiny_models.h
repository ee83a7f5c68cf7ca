// Loads the committed tiny models.
#pragma once

#include <memory>
#include <string>

#include "engine/model.h"

namespace ingot {

inline std::shared_ptr<const Model> load_tiny(const std::string& name,
                                              Precision precision = Precision::exact) {
  return std::make_shared<Model>(INGOT_SOURCE_DIR "/models/tiny/" + name + "/model.onnx",
                                 ModelOptions{.backend = {.precision = precision}});
}

}  // namespace ingot
