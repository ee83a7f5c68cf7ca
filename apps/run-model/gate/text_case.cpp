// Reads and writes recorded texts.
#include "gate/text_case.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "io/console.h"
#include "io/input_file.h"
#include "io/json.h"

namespace run_model {
namespace {

using Json = nlohmann::json;

void require(bool holds, const char* expected, const Json& found) {
  if (holds) return;
  fail("expected {}, found {}", expected, found.is_number() ? found.dump() : found.type_name());
}

std::string as_text(const Json& value) {
  require(value.is_string(), "a string", value);
  return value;
}

bool as_boolean(const Json& value) {
  require(value.is_boolean(), "true or false", value);
  return value;
}

float as_number(const Json& value) {
  require(value.is_number() || value.is_null(), "a number", value);
  return value.is_null() ? std::numeric_limits<float>::quiet_NaN() : value.get<float>();
}

int32_t as_index(const Json& value) {
  require(value.is_number_unsigned() && value.get<uint64_t>() <= INT32_MAX,
          "a whole number from 0 to 2147483647", value);
  return value;
}

std::string as_id(const Json& value) {
  require(value.is_string() || value.is_number_integer(), "a string or an integer", value);
  return value.dump();
}

template <auto kRead>
auto as_list(const Json& value) {
  require(value.is_array(), "an array", value);
  std::vector<decltype(kRead(value))> list;
  list.reserve(value.size());
  for (const Json& each : value) list.push_back(kRead(each));
  return list;
}

// Removes the field from the object.
template <class Read>
auto take(Json& object, const char* name, const Read& read)
    -> std::optional<decltype(read(object))> {
  const auto field = object.find(name);
  if (field == object.end()) return std::nullopt;
  auto value = within(fmt::format("field \"{}\"", name), [&] { return read(*field); });
  object.erase(field);
  return value;
}

template <class Read>
auto take_required(Json& object, const char* name, const Read& read) {
  auto value = take(object, name, read);
  if (!value) fail("no field \"{}\"", name);
  return *value;
}

EntityResult as_entity(const Json& value) {
  require(value.is_object(), "an object", value);
  Json object = value;
  return {take_required(object, "label", as_text),
          static_cast<size_t>(take_required(object, "start", as_index)),
          static_cast<size_t>(take_required(object, "end", as_index)),
          take(object, "score", as_number)};
}

std::vector<LabelScore> as_scores(const Json& value) {
  require(value.is_object() && !value.empty(), "an object from labels to numbers", value);
  std::vector<LabelScore> scores;
  for (const auto& [label, score] : value.items()) scores.push_back({label, as_number(score)});
  return scores;
}

// Leaves the fields that it does not know in `object`.
TextCase as_case(Json& object) {
  require(object.is_object(), "a JSON object", object);
  TextCase result{.id = take(object, "id", as_id).value_or(""),
                  .text = take_required(object, "text", as_text),
                  .query = take(object, "query", as_text),
                  .ids = take(object, "ids", as_list<as_index>),
                  .embedding = take(object, "embedding", as_list<as_number>),
                  .label = take(object, "label", as_text),
                  .score = take(object, "score", as_number),
                  .scores = take(object, "scores", as_scores),
                  .entities = take(object, "entities", as_list<as_entity>),
                  .tokens = take(object, "tokens", as_list<as_index>),
                  .ended = take(object, "ended", as_boolean)};
  if (result.query && (!result.score || result.is_classified())) {
    fail(R"(a "query" needs a "score", and takes no labels)");
  }
  if (result.tokens ? result.tokens->empty() : result.ended.has_value()) {
    fail(R"(a continuation needs at least one of "tokens")");
  }
  if (!result.ids && !result.embedding && !result.score && !result.is_classified() &&
      !result.tokens) {
    fail(
        "no result is recorded; expected ids, embedding, label, score, scores, entities or tokens");
  }
  return result;
}

std::string number(float value) {
  if (!std::isfinite(value)) fail("a result is {}, which no check would pass", value);
  std::string json;
  append_json_number(json, value);
  return json;
}

template <class Item, class Write>
std::string joined(const std::vector<Item>& items, const Write& write) {
  std::string json;
  for (const Item& item : items) json.append(json.empty() ? "" : ",").append(write(item));
  return json;
}

}  // namespace

std::vector<TextCase> read_text_cases(const Path& path) {
  InputFile file(path);
  std::vector<TextCase> cases;
  std::set<std::string> unknown;
  while (const std::optional<std::string_view> line = file.read_line(true)) {
    if (line->find_first_not_of(" \t\r\n") == std::string_view::npos) continue;
    within(fmt::format("{}: line {}", file.name(), file.line_number()), [&] {
      Json object = parse_json_line(*line);
      cases.push_back(as_case(object));
      cases.back().line = file.line_number();
      for (const auto& field : object.items()) unknown.insert(field.key());
    });
  }
  if (!unknown.empty()) {
    report_warning(
        fmt::format("{}: these fields are not checked: {}", file.name(), fmt::join(unknown, ", ")));
  }
  return cases;
}

std::string to_json_line(const TextCase& text_case) {
  std::string json = open_result(text_case.id) + "\"text\":" + json_string(text_case.text);
  const auto add = [&](const char* name, const auto& value, const auto& write) {
    if (value) json += fmt::format(",\"{}\":{}", name, write(*value));
  };
  const auto ids = [](const ingot::TokenIds& list) {
    return fmt::format("[{}]", fmt::join(list, ","));
  };
  const auto score = [](const LabelScore& each) {
    return json_string(each.label) + ":" + number(each.score);
  };
  const auto entity = [](const EntityResult& each) {
    return fmt::format(R"({{"label":{},"start":{},"end":{},"score":{}}})", json_string(each.label),
                       each.start, each.end, number(each.score.value()));
  };
  add("query", text_case.query, json_string);
  add("ids", text_case.ids, ids);
  add("embedding", text_case.embedding,
      [](const auto& vector) { return "[" + joined(vector, number) + "]"; });
  add("label", text_case.label, json_string);
  add("score", text_case.score, number);
  add("scores", text_case.scores, [&](const auto& all) { return "{" + joined(all, score) + "}"; });
  add("entities", text_case.entities,
      [&](const auto& all) { return "[" + joined(all, entity) + "]"; });
  add("tokens", text_case.tokens, ids);
  add("ended", text_case.ended, [](bool ended) { return ended; });
  return json + "}\n";
}

}  // namespace run_model
