// Writes to standard output and standard error.
#include "io/console.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include <fmt/ranges.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace run_model {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

std::atomic<bool> is_bar_shown = false;

void clear_bar() {
  if (is_bar_shown.exchange(false)) std::fputs(kClearLine, stderr);
}

spdlog::logger& messages() {
  clear_bar();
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
void report_note(std::string_view message) { messages().info(printable(message)); }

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

ProgressBar::ProgressBar(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { clear_bar(); }

bool ProgressBar::is_due() const {
  return enabled_ && std::chrono::steady_clock::now() - last_ >= std::chrono::milliseconds(300);
}

void ProgressBar::draw(uint64_t done, uint64_t total, std::string_view words) {
  constexpr size_t kWidth = 30;
  last_ = std::chrono::steady_clock::now();
  std::string line = kClearLine;
  if (done <= total && total > 0) {
    line += fmt::format("[{:{}}] ", std::string(kWidth * done / total, '#'), kWidth);
  }
  std::fputs((line += words).c_str(), stderr);
  is_bar_shown = true;
}

Progress::Progress(size_t total, bool prints_results)
    : total_(total), bar_(!prints_results || isatty(STDOUT_FILENO) == 0) {}

void Progress::advance(size_t count) {
  done_ += count;
  if (!bar_.is_due()) return;
  bar_.draw(done_, total_,
            done_ > total_ ? fmt::format("{} texts", done_)
                           : fmt::format("{} of {} texts", done_, total_));
}

}  // namespace run_model
