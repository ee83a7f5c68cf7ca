// Reads a dict of keywords into the wrapper's structs of options.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "call.h"

namespace ingot_python {

// A keyword that is absent or None leaves its field as it is.
class Options {
 public:
  explicit Options(nb::handle given) {
    if (!nb::try_cast(given, given_)) throw nb::type_error("expected a dict of options");
  }

  nb::object find(const char* name) {
    known_.emplace_back(name);
    return given_.attr("get")(name);
  }

  template <class T>
  void read(const char* name, T& field) {
    nb::object value = find(name);
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::optional<bool>>) {
      // NumPy's booleans are not Python's.
      if (nb::hasattr(value, "item") &&
          nb::getattr(value, "shape", nb::none()).equal(nb::tuple())) {
        value = value.attr("item")();
      }
    }
    if (!value.is_none() && (!nb::try_cast(value, field) || holds_nul(field))) refuse(name, value);
  }

  // `names` are in the order of the enumerators' numbers, from `first`.
  template <class Enum>
  bool choose(const char* name, std::initializer_list<std::string_view> names, Enum& field,
              int first = 0) {
    std::optional<std::string> text;
    read(name, text);
    if (!text) return false;
    const auto found = std::ranges::find(names, *text);
    if (found == names.end()) {
      std::string list;
      for (const std::string_view each : names) list.append(list.empty() ? "" : ", ").append(each);
      refuse(name, find(name), "; choose from " + list);
    }
    field = static_cast<Enum>(first + (found - names.begin()));
    return true;
  }

  void read_precision(ingot::Precision& field) {
    choose("precision", {"high", "exact", "fast"}, field);
  }

  // Call it last, so that a misspelt keyword is not ignored.
  void refuse_others() const {
    for (const auto [key, value] : given_) {
      const std::string name = nb::str(key).c_str();
      if (std::ranges::find(known_, name) != known_.end()) continue;
      throw nb::type_error(("unexpected keyword argument '" + name + "'").c_str());
    }
  }

 private:
  // These become C strings, which would end there.
  static bool holds_nul(const std::optional<std::string>& text) {
    return text && text->find('\0') != std::string::npos;
  }
  template <class T>
  static bool holds_nul(const T& /*field*/) {
    return false;
  }

  [[noreturn]] static void refuse(const char* name, nb::handle value,
                                  const std::string& advice = {}) {
    throw ingot::Error(std::string(name) + " cannot be " + nb::repr(value).c_str() + advice);
  }

  nb::dict given_;
  std::vector<std::string_view> known_;
};

}  // namespace ingot_python
