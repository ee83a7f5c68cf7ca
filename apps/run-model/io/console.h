// Results go to standard output; messages and progress go to standard error.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <ingot/ingot.h>

namespace run_model {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw ingot::Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}
// Adds the cause that errno gives.
[[noreturn]] void fail_with_errno(std::string_view file, std::string_view action);

// Runs `work`, and puts `context` in front of any Error that it raises.
template <class Work>
auto within(std::string_view context, const Work& work) {
  try {
    return work();
  } catch (const ingot::Error& error) {
    fail("{}: {}", context, error.what());
  }
}

void start_messages();
void show_all_messages();
void report_error(std::string_view message);
void report_warning(std::string_view message);
void report_note(std::string_view message);  // shown with -v

// These fail if standard output cannot be written.
void print(std::string_view text);
void flush_results();
template <class... Arguments>
void print_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  print(fmt::format(format, std::forward<Arguments>(arguments)...) + '\n');
}
// Left-aligned columns, indented.
void print_table(const std::vector<std::vector<std::string>>& rows);

// Control characters become escapes, so that a name from a file stays on its line.
std::string printable(std::string_view text);
std::string to_string(const ingot::Shape& shape);

// A line on a terminal, once something has taken a while. A message, or its end, clears it.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  bool is_due() const;
  // Only the words, if `done` is beyond `total`.
  void draw(uint64_t done, uint64_t total, std::string_view words);

 private:
  bool enabled_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// A bar of texts, unless results go to a terminal too.
class Progress {
 public:
  // `total` is 0 if it is not known.
  Progress(size_t total, bool prints_results);

  void advance(size_t count);

 private:
  size_t total_, done_ = 0;
  ProgressBar bar_;
};

}  // namespace run_model
