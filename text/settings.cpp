// Reads settings with nlohmann's parser.
#include "text/settings.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "text/model_files.h"

namespace ingot {

using nlohmann::json;

namespace {

constexpr size_t kMaxBytes = size_t{16} << 20;
constexpr int kMaxDepth = 64;

bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    const char symbol = text[at];
    if (symbol == '\\') ++at;
    if (symbol == '"') in_string = !in_string;
    if (!in_string) depth += (symbol == '[' || symbol == '{') - (symbol == ']' || symbol == '}');
  }
  return depth > kMaxDepth;
}

// The destructor of a value with members allocates, and ends the process if that fails.
void take_apart(json& value) {
  if (!value.is_structured()) return;
  for (json& member : value) take_apart(member);
  value.clear();
}

}  // namespace

Settings::Settings(const std::optional<std::filesystem::path>& file) : file_(file.value_or("")) {
  if (file) *this = Settings(*file, MappedFile(*file).text());
}

Settings::Settings(std::filesystem::path file, std::string_view contents) : file_(std::move(file)) {
  if (contents.size() > kMaxBytes || nests_too_deep(contents)) {
    fail("{}: over the limit of {} MiB, or of nesting {} deep", file_.string(), kMaxBytes >> 20,
         kMaxDepth);
  }
  const std::shared_ptr<json> value(new json, [](json* whole) {
    take_apart(*whole);
    delete whole;
  });
  value_ = value;
  std::istringstream stream{std::string(contents)};
  try {
    stream >> *value;  // in place, so that a part that was read is taken apart too
    if (!(stream >> std::ws).eof()) fail("{}: not valid JSON: more follows it", file_.string());
  } catch (const json::exception& error) {
    fail("{}: not valid JSON: {}", file_.string(), error.what());
  }
}

Settings Settings::beside(const std::filesystem::path& model_file, std::string_view name) {
  return Settings(find_companion(model_file, name));
}

Settings Settings::within(const json* value) const {
  Settings part = *this;
  part.value_ = std::shared_ptr<const json>(value_, value);
  return part;
}

const json* Settings::find(const std::string& key) const {
  if (!exists()) return nullptr;
  if (!value_->is_object()) fail("{}: expected an object that holds \"{}\"", file_.string(), key);
  const auto entry = value_->find(key);
  return entry == value_->end() || entry->is_null() ? nullptr : &*entry;
}

template <class T>
std::optional<T> Settings::get(const std::string& key) const {
  const json* value = find(key);
  try {
    return value != nullptr ? std::optional(value->get<T>()) : std::nullopt;
  } catch (const json::exception& error) {
    fail("{}: \"{}\": {}", file_.string(), key, error.what());
  }
}

std::optional<bool> Settings::flag(const std::string& key) const { return get<bool>(key); }

std::optional<std::string> Settings::text(const std::string& key) const {
  return get<std::string>(key);
}

std::optional<double> Settings::number(const std::string& key) const { return get<double>(key); }

bool Settings::holds_other_than(const std::string& key, double number) const {
  const json* value = find(key);
  return value != nullptr && !value->empty() && *value != json(false) && *value != json(number);
}

std::optional<int64_t> Settings::limit(const std::string& key) const {
  const auto number = get<double>(key);
  if (!number || *number < 1 || *number > 1e9) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::vector<int32_t> Settings::ids(const std::string& key) const {
  const json* value = find(key);
  if (value == nullptr) return {};
  return value->is_array() ? *get<std::vector<int32_t>>(key) : std::vector{*get<int32_t>(key)};
}

std::vector<int64_t> Settings::integers(const std::string& key) const {
  return get<std::vector<int64_t>>(key).value_or(std::vector<int64_t>());
}

std::vector<std::string> Settings::texts(const std::string& key) const {
  const json* value = find(key);
  if (value == nullptr) return {};
  return value->is_array() ? *get<std::vector<std::string>>(key) : std::vector{*text(key)};
}

std::optional<std::string> Settings::token(const std::string& key) const {
  const json* value = find(key);
  return value != nullptr && value->is_object() ? within(value).text("content") : text(key);
}

Settings Settings::section(const std::string& key) const { return within(find(key)); }

std::vector<Settings> Settings::items() const {
  std::vector<Settings> parts;
  if (!exists()) return parts;
  if (!value_->is_array()) fail("{}: expected a list", file_.string());
  for (const json& item : *value_) parts.push_back(within(&item));
  return parts;
}

std::vector<std::string> Settings::keys() const {
  std::vector<std::string> names;
  if (!exists()) return names;
  if (!value_->is_object()) {
    fail("{}: expected an object, found {}", file_.string(), value_->type_name());
  }
  for (const auto& entry : value_->items()) names.push_back(entry.key());
  return names;
}

}  // namespace ingot
