// The one exception type that bad input raises.
#pragma once

#include <format>
#include <stdexcept>
#include <string>

namespace ingot {

// Exported, so that a backend module and the library agree on the type.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(std::string_view format, std::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(std::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
  throw_error(format.get(), std::make_format_args(arguments...));
}

// Runs `work`, and puts `describe()` in front of any Error that it raises.
template <class Describe, class Work>
decltype(auto) in_context(const Describe& describe, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(std::string(describe()) + ": " + error.what());
  }
}

}  // namespace ingot
