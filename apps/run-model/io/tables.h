// Tells a delimited table from lines of prose, for input that has no name to go by.
#pragma once

#include <optional>
#include <string_view>

namespace run_model {

// The comma, semicolon or tab between the columns, if `start` plainly begins a table.
// `ends_with_row` says that its last line counts, though it may lack a line feed.
std::optional<char> table_delimiter(std::string_view start, bool ends_with_row);

}  // namespace run_model
