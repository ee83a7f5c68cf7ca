// What may stand in an address or in the cache. Nothing that the hub sends is used unchecked.
#pragma once

#include <string>
#include <string_view>

namespace ingot::hub {

// "owner/model", or "model" alone.
bool is_repository_name(std::string_view text);
// Relative, and without empty parts, "." or "..", so that it stays in its folder.
bool is_inner_path(std::string_view text);
// 40 hexadecimal digits: a commit, or the checksum of a file that Git itself stores.
bool is_git_hash(std::string_view text);
bool is_sha256(std::string_view text);

std::string url_escaped(std::string_view text, bool keep_slashes);
std::string lowercase(std::string_view ascii);
std::string_view trimmed(std::string_view text);

}  // namespace ingot::hub
