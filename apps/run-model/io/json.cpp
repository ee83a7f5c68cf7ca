// Keeps nlohmann/json, which is slow to compile, out of the text commands.
#include "io/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>

#include "io/console.h"

namespace run_model {
namespace {

using nlohmann::json;

// Copying, comparing and printing a value recurse.
void limit_nesting(std::string_view line) {
  constexpr int kMaxDepth = 64;
  const auto opens = [](char symbol) { return symbol == '[' || symbol == '{'; };
  if (std::ranges::count_if(line, opens) <= kMaxDepth) return;
  std::ignore = json::parse(line, [](int depth, json::parse_event_t /*event*/, json& /*value*/) {
    if (depth > kMaxDepth) fail("the JSON is over the limit of nesting {} deep", +kMaxDepth);
    return false;  // keeps nothing
  });
}

json& field(json& object, const std::string& name, const char* option) {
  const auto found = object.find(name);
  if (found == object.end()) fail("no field \"{}\"; name another with {}", name, option);
  return *found;
}

}  // namespace

json parse_json_line(std::string_view line) {
  try {
    limit_nesting(line);
    return json::parse(line);
  } catch (const json::parse_error& error) {
    fail("invalid JSON at byte {}; expected one whole object on each line", error.byte);
  } catch (const json::out_of_range&) {
    fail("invalid JSON: a number is too large");
  }
}

Record parse_record(std::string_view line, const std::string& text_field,
                    const std::optional<std::string>& id_field) {
  json object = parse_json_line(line);
  if (!object.is_object()) fail("expected a JSON object, found {}", object.type_name());
  Record record;
  if (id_field) {
    // Other numbers would not come back with the same digits.
    const json& id = field(object, *id_field, "--id-field");
    if (!id.is_string() && !id.is_number_integer()) {
      fail("field \"{}\": expected a string or a 64-bit integer, found {}", *id_field,
           id.is_number() ? "another number" : id.type_name());
    }
    record.id = id.dump();
  }
  json& text = field(object, text_field, "--text-field");
  if (!text.is_string()) {
    fail("field \"{}\": expected a string, found {}", text_field, text.type_name());
  }
  record.text = std::move(text.get_ref<std::string&>());
  return record;
}

bool is_json_object(std::string_view text) { return text.starts_with('{') && json::accept(text); }

std::string json_string(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

void append_json_number(std::string& json, float value) {
  if (!std::isfinite(value)) {
    json += "null";
    return;
  }
  char digits[32];
  json.append(digits, std::to_chars(std::begin(digits), std::end(digits), value).ptr);
}

std::string open_result(std::string_view id) {
  return id.empty() ? "{" : fmt::format("{{\"id\":{},", id);
}

}  // namespace run_model
