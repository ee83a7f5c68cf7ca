// Writes to standard output and standard error.
#include "io/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <fmt/ranges.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace run_model {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

spdlog::logger& messages() {
  static spdlog::logger logger("run-model", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

void report_from_library(void* /*context*/, ingot_log_level level, ingot_text message) {
  messages().log(level == INGOT_LOG_WARNING ? spdlog::level::warn : spdlog::level::info,
                 printable({message.data, message.size}));
}

}  // namespace

void fail_with_errno(std::string_view file, std::string_view action) {
  fail("{}: cannot {}: {}", file, action, std::strerror(errno));
}

void start_messages() {
  messages().set_pattern("%n: %l: %v");
  messages().set_level(spdlog::level::warn);
  ingot_set_log_callback(report_from_library, nullptr);
}

void show_all_messages() { messages().set_level(spdlog::level::info); }
void report_error(std::string_view message) { messages().error(printable(message)); }
void report_warning(std::string_view message) { messages().warn(printable(message)); }

void print(std::string_view text) {
  if (!text.empty() && std::fwrite(text.data(), text.size(), 1, stdout) != 1) {
    fail_with_errno("standard output", "write");
  }
}

void flush_results() {
  if (std::fflush(stdout) != 0) fail_with_errno("standard output", "write");
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:{}}", printable(row[i]), widths[i]);
    }
    print_line("{}", line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
  }
  return result;
}

std::string to_string(const ingot::Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Progress::Progress(size_t total, bool prints_results)
    : total_(total),
      enabled_(isatty(STDERR_FILENO) != 0 && (!prints_results || isatty(STDOUT_FILENO) == 0)) {}

Progress::~Progress() {
  if (shown_) std::fputs(kClearLine, stderr);
}

void Progress::advance(size_t count) {
  constexpr size_t kWidth = 30;
  done_ += count;
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || now - last_ < std::chrono::milliseconds(300)) return;
  last_ = now;
  shown_ = true;
  const std::string line = done_ > total_ ? fmt::format("{} texts", done_)
                                          : fmt::format("[{:{}}] {} of {} texts",
                                                        std::string(kWidth * done_ / total_, '#'),
                                                        kWidth, done_, total_);
  std::fprintf(stderr, "%s%s", kClearLine, line.c_str());
}

}  // namespace run_model
