// Statuses, the last error, and texts that the caller frees.
#include "api/boundary.h"

#include <new>
#include <string>

#include "runtime/error.h"

namespace ingot {
namespace {

constexpr const char* kOutOfMemory = "out of memory";

thread_local std::string kept_message;
thread_local const char* last_message = "";

ingot_status report(ingot_status status, const char* prefix, const char* message) noexcept {
  try {
    last_message = kept_message.assign(prefix).append(message).c_str();
    return status;
  } catch (const std::exception&) {
    last_message = kOutOfMemory;
    return INGOT_OUT_OF_MEMORY;
  }
}

}  // namespace

ingot_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(INGOT_BAD_INPUT, "", error.what());
  } catch (const Cancelled&) {
    return report(INGOT_CANCELLED, "", "cancelled");
  } catch (const std::bad_alloc&) {
    return report(INGOT_OUT_OF_MEMORY, "", kOutOfMemory);
  } catch (const std::length_error&) {
    return report(INGOT_OUT_OF_MEMORY, "", kOutOfMemory);
  } catch (const std::system_error& error) {
    return report(INGOT_BAD_INPUT, "", error.what());
  } catch (const std::exception& error) {
    return report(INGOT_INTERNAL_ERROR, "internal error: ", error.what());
  } catch (...) {
    return report(INGOT_INTERNAL_ERROR, "internal error: ", "an exception of unknown type");
  }
}

void fail_on_null(const char* argument) { fail("the argument `{}` is NULL", argument); }

void fail_on_unknown(const char* setting, long value) { fail("unknown {} {}", setting, value); }

ingot_text give_text(std::string_view text) {
  char* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return {copy, text.size()};
}

}  // namespace ingot

const char* ingot_version() { return INGOT_VERSION; }

const char* ingot_last_error() { return ingot::last_message; }

void ingot_text_free(ingot_text text) { delete[] text.data; }
