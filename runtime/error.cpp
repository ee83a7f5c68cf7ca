// Formats errors out of line, which keeps their cost away from callers.
#include "runtime/error.h"

namespace ingot {

void throw_error(std::string_view format, std::format_args arguments) {
  throw Error(std::vformat(format, arguments));
}

}  // namespace ingot
