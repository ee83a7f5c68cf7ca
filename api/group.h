// The handle of a group.
#pragma once

#include <memory>

#include "engine/group.h"
#include "ingot/c_group.h"

struct ingot_group {
  std::shared_ptr<ingot::Group> group;
};

namespace ingot {

inline std::shared_ptr<Group> group_of(const ingot_group* handle) {
  return handle != nullptr ? handle->group : nullptr;
}

}  // namespace ingot
