// An open file, which is closed when its owner goes.
#pragma once

#include <unistd.h>

namespace ingot {

struct Descriptor {
  explicit Descriptor(int given) : number(given) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number;  // negative if there is none
};

}  // namespace ingot
