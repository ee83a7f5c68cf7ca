// Tells a delimited table from lines of prose, for input that has no name to go by.
#pragma once

#include <optional>
#include <string_view>

namespace run_model {

// The comma, semicolon or tab between the columns, if `start` plainly begins a table.
std::optional<char> table_delimiter(std::string_view start, bool is_whole_input);

}  // namespace run_model
