// Prose has a space after a comma, and not the same number of commas on every line.
#include "io/tables.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

namespace run_model {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kRowsToRead = 20;
constexpr auto kUsualColumns = std::to_array<std::string_view>(
    {"id", "text", "label", "sentence", "content", "body", "title", "query", "prompt"});

// The first rows, up to one that breaks RFC 4180 or has a space after a delimiter. That one is
// empty.
std::vector<Row> read_rows(std::string_view text, char delimiter, bool ends_with_row) {
  std::vector<Row> rows;
  Row row(1);
  bool in_quotes = false;
  char previous = '\n';
  const auto end_row = [&] {
    if (row != Row(1)) rows.push_back(row);
    row = Row(1);
  };
  for (const char each : text) {
    if (rows.size() == kRowsToRead) return rows;
    const bool starts_field = !in_quotes && (previous == delimiter || previous == '\n');
    const bool is_stray_quote = each == '"' && !in_quotes && !starts_field && previous != '"';
    if (delimiter != '\t' && (is_stray_quote || (each == ' ' && starts_field && row.size() > 1))) {
      rows.emplace_back();
      return rows;
    }
    if (each == '"' && !is_stray_quote) {
      in_quotes = !in_quotes;
    } else if (each == delimiter && !in_quotes) {
      row.emplace_back();
    } else if (each == '\n' && !in_quotes) {
      end_row();
    } else if (each != '\r') {
      row.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
    }
    previous = each;
  }
  if (ends_with_row) end_row();
  return rows;
}

// pandas leaves the first column's name empty.
bool could_name_column(const std::string& field) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each == ' ' || each == '-';
  };
  return std::ranges::all_of(field, is_plain) && std::ranges::count(field, ' ') <= 1;
}

bool is_usual_header(const Row& row) {
  return row.size() >= 2 && std::ranges::all_of(row, could_name_column) &&
         std::ranges::find_first_of(row, kUsualColumns) != row.end();
}

// A title, or a spreadsheet's "sep=;", may stand above it.
bool has_header_further_down(std::string_view text, char delimiter, bool ends_with_row) {
  constexpr int kLinesAbove = 5;
  for (int line = 0; line < kLinesAbove && text.find('\n') != std::string_view::npos; ++line) {
    text.remove_prefix(text.find('\n') + 1);
    const std::vector<Row> rows = read_rows(text, delimiter, ends_with_row);
    if (rows.size() >= 2 && is_usual_header(rows[0]) && rows[1].size() == rows[0].size())
      return true;
  }
  return false;
}

bool is_table(const std::vector<Row>& rows) {
  if (rows.empty() || rows[0].size() < 2) return false;
  const Row& first = rows[0];
  if (is_usual_header(first)) return true;
  const bool has_header = std::ranges::all_of(first, could_name_column);
  const auto is_as_wide = [&](const Row& row) { return row.size() == first.size(); };
  // Lines that all start with a tab, or all end in a semicolon, are not a table.
  const auto has_two_values = [](const Row& row) {
    return std::ssize(row) - std::ranges::count(row, "") >= 2;
  };
  return rows.size() >= (has_header ? 2 : 3) && std::ranges::all_of(rows, is_as_wide) &&
         std::ranges::any_of(rows, has_two_values);
}

}  // namespace

std::optional<char> table_delimiter(std::string_view start, bool ends_with_row) {
  for (const char delimiter : {',', ';', '\t'}) {
    if (is_table(read_rows(start, delimiter, ends_with_row)) ||
        has_header_further_down(start, delimiter, ends_with_row))
      return delimiter;
  }
  return std::nullopt;
}

}  // namespace run_model
