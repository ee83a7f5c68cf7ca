// The JSON that the text commands read and write.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace run_model {

struct Record {
  std::string text;
  std::string id;  // as JSON; empty if none was asked for
};

// These read one line of JSON Lines.
nlohmann::json parse_json_line(std::string_view line);
Record parse_record(std::string_view line, const std::string& text_field,
                    const std::optional<std::string>& id_field);

bool is_json_object(std::string_view text);

std::string json_string(std::string_view text);
// The shortest that reads back the same. JSON has no NaN or infinity, so those are null.
void append_json_number(std::string& json, float value);
// The start of a result: the brace, and the record's id if it has one.
std::string open_result(std::string_view id);

}  // namespace run_model
