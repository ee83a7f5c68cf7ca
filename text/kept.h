// What was read once, or why it could not be.
#pragma once

#include <cerrno>
#include <optional>
#include <string>

#include "runtime/error.h"

namespace ingot {

// A bad file then fails only the jobs that need it.
template <class T>
class Kept {
 public:
  Kept() = default;
  template <class Read>
  static Kept from(const Read& read) {
    Kept kept;
    errno = 0;
    try {
      kept.value_.emplace(read());
    } catch (const Error& error) {
      // A shortage is not the file's fault, and may pass.
      if (errno == ENOMEM || errno == EMFILE || errno == ENFILE) throw;
      kept.failure_ = error.what();
    }
    return kept;
  }

  const T& get() const {
    if (!value_) fail("{}", failure_);
    return *value_;
  }

 private:
  std::optional<T> value_;
  std::string failure_;
};

}  // namespace ingot
