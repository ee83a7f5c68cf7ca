// Reads settings with nlohmann's parser.
#include "text/settings.h"

#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "text/model_files.h"

namespace ingot {

using nlohmann::json;

Settings::Settings(const std::optional<std::filesystem::path>& file) : file_(file.value_or("")) {
  if (file) *this = Settings(*file, MappedFile(*file).text());
}

Settings::Settings(std::filesystem::path file, std::string_view contents) : file_(std::move(file)) {
  try {
    value_ = std::make_shared<const json>(json::parse(contents));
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
