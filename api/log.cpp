// A spdlog sink that calls the host.
#include "api/log.h"

#include <spdlog/sinks/callback_sink.h>

#include <mutex>

#include "ingot/c_api.h"

namespace ingot {
namespace {

// Held during a call, so that a host may free its context once it has set another callback.
std::mutex host_mutex;
ingot_log_callback* host_callback = nullptr;
void* host_context = nullptr;

void pass_to_host(const spdlog::details::log_msg& message) {
  ingot_log_level level = INGOT_LOG_DEBUG;
  if (message.level == spdlog::level::info) level = INGOT_LOG_INFO;
  if (message.level > spdlog::level::info) level = INGOT_LOG_WARNING;
  const std::lock_guard lock(host_mutex);
  if (host_callback == nullptr) return;
  host_callback(host_context, level, {message.payload.data(), message.payload.size()});
}

spdlog::logger make_logger() {
  spdlog::logger made("ingot", std::make_shared<spdlog::sinks::callback_sink_st>(pass_to_host));
  made.set_level(spdlog::level::debug);
  made.set_error_handler([](const std::string&) {});  // the default one prints
  return made;
}

}  // namespace

spdlog::logger& logger() {
  static spdlog::logger instance = make_logger();
  return instance;
}

}  // namespace ingot

void ingot_set_log_callback(ingot_log_callback* callback, void* context) {
  const std::lock_guard lock(ingot::host_mutex);
  ingot::host_callback = callback;
  ingot::host_context = context;
}
