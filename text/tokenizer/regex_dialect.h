// Translates the regular expressions of tokenizer.json, which are Oniguruma's, to PCRE2's.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

// The members of \w, as they are written inside brackets.
inline constexpr std::string_view kWordMembers = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";

// The result needs PCRE2_UCP, PCRE2_MULTILINE and PCRE2_ALT_EXTENDED_CLASS. `is_script` says
// whether a property's name is that of a script.
std::string translate_regex(std::string_view regex, bool (*is_script)(std::string_view name));

}  // namespace ingot
