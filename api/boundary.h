// What every function of the C interface does at the boundary: check arguments, catch exceptions.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ingot/c_api.h"
#include "runtime/cancellation.h"

namespace ingot {

// Call it in a `catch` block. It keeps the exception's message for ingot_last_error.
ingot_status status_of_exception() noexcept;

template <class Work>
ingot_status guarded(const Work& work) noexcept {
  try {
    work();
    return INGOT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

[[noreturn]] void fail_on_null(const char* argument);
[[noreturn]] void fail_on_unknown(const char* setting, long value);

template <class T>
T* required(T* pointer, const char* argument) {
  if (pointer == nullptr) fail_on_null(argument);
  return pointer;
}

template <class T>
std::span<T> array(T* data, size_t size, const char* argument) {
  return {size == 0 ? data : required(data, argument), size};
}

template <class Options>
Options or_zeros(const Options* options) {
  return options != nullptr ? *options : Options{};
}

// The entry of `values` that a C enumerator numbers.
template <class T, size_t N>
T choose(const T (&values)[N], long number, const char* setting) {
  if (number < 0 || number >= static_cast<long>(N)) fail_on_unknown(setting, number);
  return values[number];
}

inline std::string_view view_of(ingot_text text) {
  return {array(text.data, text.size, "text.data").data(), text.size};
}
inline std::span<const int32_t> view_of(ingot_token_ids ids) {
  return array(ids.data, ids.size, "ids.data");
}

// `views` is the caller's, so that a warm call allocates nothing.
template <class Item, class View>
std::span<const View> view_each(const Item* items, size_t count, const char* argument,
                                std::vector<View>& views) {
  views.clear();
  for (const Item& item : array(items, count, argument)) views.push_back(view_of(item));
  return views;
}

inline ingot_text lend_text(std::string_view text) { return {text.begin(), text.size()}; }
// A copy for ingot_text_free.
ingot_text give_text(std::string_view text);

}  // namespace ingot
