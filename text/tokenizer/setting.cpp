// Checked access to the values of tokenizer.json.
#include "text/tokenizer/setting.h"

#include <cmath>

#include "runtime/error.h"
#include "text/tokenizer/utf8.h"

namespace ingot {
namespace {

constexpr size_t kMaxComponents = 64;

void expect(const Setting& setting, Setting::Kind kind) {
  constexpr const char* kNames[] = {"null",     "a boolean", "a number",
                                    "a string", "a list",    "an object"};
  if (setting.kind == kind) return;
  fail("\"{}\": expected {}, found {}", setting.name, kNames[static_cast<int>(kind)],
       kNames[static_cast<int>(setting.kind)]);
}

bool is_whole_up_to(double number, double limit) {
  return number >= 0 && number <= limit && number == std::floor(number);
}

}  // namespace

const Setting* Setting::find(std::string_view key) const {
  expect(*this, Kind::object);
  for (const Setting& child : children) {
    if (child.name == key && child.kind != Kind::null) return &child;
  }
  return nullptr;
}

const Setting& Setting::operator[](std::string_view key) const {
  const Setting* child = find(key);
  if (!child) fail("\"{}\" has no \"{}\"", name, key);
  return *child;
}

bool Setting::flag() const {
  expect(*this, Kind::boolean);
  return number != 0;
}

size_t Setting::count() const {
  expect(*this, Kind::number);
  if (!is_whole_up_to(number, 0x1p63)) fail("\"{}\": expected a count, found {}", name, number);
  return static_cast<size_t>(number);
}

int32_t Setting::id() const {
  expect(*this, Kind::number);
  return in_context([&] { return '"' + name + '"'; }, [&] { return to_token_id(number); });
}

const std::string& Setting::text() const {
  expect(*this, Kind::string);
  return string;
}

const std::string& Setting::character() const {
  if (count_characters(text()) != 1)
    fail("\"{}\": expected one character, found \"{}\"", name, string);
  return string;
}

std::span<const Setting> Setting::items() const {
  expect(*this, Kind::list);
  return children;
}

bool Setting::flag_or(std::string_view key, bool otherwise) const {
  const Setting* child = find(key);
  return child ? child->flag() : otherwise;
}

std::string Setting::text_or(std::string_view key, std::string_view otherwise) const {
  const Setting* child = find(key);
  return child ? child->text() : std::string(otherwise);
}

std::string Setting::affix(std::string_view key) const {
  constexpr size_t kMaxBytes = 32;
  std::string found = text_or(key, "");
  if (found.size() > kMaxBytes) fail("\"{}\" is over the limit of {} bytes", key, kMaxBytes);
  return found;
}

void Setting::refuse() const { fail("unsupported {} \"{}\"", name, text()); }

std::vector<const Setting*> flatten_sequence(const Setting* section, std::string_view list_key) {
  if (!section) return {};
  if ((*section)["type"].text() != "Sequence") return {section};
  std::vector<const Setting*> components;
  for (const Setting& item : (*section)[list_key].items()) {
    for (const Setting* component : flatten_sequence(&item, list_key))
      components.push_back(component);
    if (components.size() > kMaxComponents) {
      fail("\"{}\" is over the limit of {} components", list_key, kMaxComponents);
    }
  }
  return components;
}

int32_t to_token_id(double number) {
  if (!is_whole_up_to(number, kMaxTokenId)) {
    fail("expected an id from 0 to {}, found {}", kMaxTokenId, number);
  }
  return static_cast<int32_t>(number);
}

}  // namespace ingot
