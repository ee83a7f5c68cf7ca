// Errors, and what the wrapper's classes share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/c_api.h"

namespace ingot {
// The library has classes of the same names inside. This keeps their symbols apart.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, ingot_status status = INGOT_BAD_INPUT)
      : std::runtime_error(message), status_(status) {}
  ingot_status status() const { return status_; }

 private:
  ingot_status status_;
};

inline std::string_view version() { return ingot_version(); }

using TokenIds = std::vector<int32_t>;

namespace detail {

inline void check(ingot_status status) {
  if (status != INGOT_OK) throw Error(ingot_last_error(), status);
}

template <class Object>
using Handle = std::unique_ptr<Object, void (*)(Object*)>;

// Calls a C function whose last parameter receives a new handle.
template <class Object, class Create, class... Arguments>
Handle<Object> create(void (*destroy)(Object*), Create function, const Arguments&... arguments) {
  Object* object = nullptr;
  check(function(arguments..., &object));
  return {object, destroy};
}

class OwnedText : public ingot_text {
 public:
  OwnedText() : ingot_text{} {}
  OwnedText(const OwnedText&) = delete;
  OwnedText& operator=(const OwnedText&) = delete;
  ~OwnedText() { ingot_text_free(*this); }
  std::string str() const { return {data, size}; }
};

inline ingot_text view(std::string_view text) { return {text.data(), text.size()}; }
inline ingot_token_ids view(const TokenIds& ids) { return {ids.data(), ids.size()}; }

template <class View, class Items>
const View* view_each(const Items& items, std::vector<View>& views) {
  views.clear();
  for (const auto& item : items) views.push_back(view(item));
  return views.data();
}

inline const char* c_string(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

}  // namespace detail
}  // namespace v1
}  // namespace ingot
