// The JSON files that lie beside a model.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

// An absent file has no keys, and a null value is absent. One of the wrong type fails, by name.
class Settings {
 public:
  explicit Settings(const std::optional<std::filesystem::path>& file);
  Settings(std::filesystem::path file, std::string_view contents);  // from a part of the file
  static Settings beside(const std::filesystem::path& model_file, std::string_view name);

  bool exists() const { return value_ != nullptr; }
  const std::filesystem::path& file() const { return file_; }

  std::optional<bool> flag(const std::string& key) const;
  std::optional<std::string> text(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;
  // Whether there is a value other than that number, false or an empty list.
  bool holds_other_than(const std::string& key, double number) const;
  // Absent too if it is a huge number, which is how these files say "no limit".
  std::optional<int64_t> limit(const std::string& key) const;
  std::vector<int32_t> ids(const std::string& key) const;  // one id, or a list
  std::vector<int64_t> integers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;  // one, or a list
  // A special token: its text, or an object that holds it.
  std::optional<std::string> token(const std::string& key) const;
  Settings section(const std::string& key) const;
  std::vector<Settings> items() const;  // of a list
  std::vector<std::string> keys() const;

 private:
  Settings within(const nlohmann::json* value) const;
  const nlohmann::json* find(const std::string& key) const;
  template <class T>
  std::optional<T> get(const std::string& key) const;

  std::filesystem::path file_;
  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace ingot
