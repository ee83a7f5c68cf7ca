// Element types, and conversion between them.
#include "runtime/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "runtime/error.h"
#include "runtime/os/spare_memory.h"

namespace ingot {
namespace {

// Any byte but zero is true, since files may hold others than one.
struct Boolean {
  uint8_t byte;
};

template <class Visit>
auto with_storage_type(DType type, const Visit& visit) {
  // clang-format off
  switch (type) {
    case DType::f32: return visit(float{}, "float32");
    case DType::f64: return visit(double{}, "float64");
    case DType::f16: return visit(_Float16{}, "float16");
    case DType::bf16: return visit(__bf16{}, "bfloat16");
    case DType::i8: return visit(int8_t{}, "int8");
    case DType::i16: return visit(int16_t{}, "int16");
    case DType::i32: return visit(int32_t{}, "int32");
    case DType::i64: return visit(int64_t{}, "int64");
    case DType::u8: return visit(uint8_t{}, "uint8");
    case DType::u16: return visit(uint16_t{}, "uint16");
    case DType::u32: return visit(uint32_t{}, "uint32");
    case DType::u64: return visit(uint64_t{}, "uint64");
    case DType::boolean: return visit(Boolean{}, "bool");
  }
  // clang-format on
  fail("unknown element type {}", static_cast<int>(type));
}

// A float goes to an integer by way of a saturated 64-bit one, so that no value is undefined.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean{value != 0};
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const auto wide = static_cast<double>(value);
    if (std::isnan(wide)) return 0;
    if (std::is_same_v<To, uint64_t> && wide >= 0x1p63 && wide < 0x1p64) return To(wide);
    if (wide >= 0x1p63) return std::numeric_limits<To>::max();
    return static_cast<To>(static_cast<int64_t>(std::max(wide, -0x1p63)));
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
Tensor filled_from(DType type, std::vector<int64_t> shape, std::span<const T> values) {
  Tensor tensor = Tensor::zeros(type, std::move(shape));
  if (tensor.count() != std::ssize(values)) {
    fail("shape {} does not hold {} values", to_string(tensor.shape), values.size());
  }
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set(i, values[i]);
  return tensor;
}

}  // namespace

size_t size_of(DType type) {
  return with_storage_type(type, [](auto element, const char*) { return sizeof element; });
}

bool is_float(DType type) {
  return type == DType::f32 || type == DType::f64 || type == DType::f16 || type == DType::bf16;
}

std::string_view name_of(DType type) {
  return with_storage_type(type, [](auto, const char* name) { return name; });
}

int64_t element_count(std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) fail("rank {} is over the limit of {}", shape.size(), kMaxRank);
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", to_string(shape));
    empty |= size == 0;
    // The other sizes of an empty tensor still make strides, so they are limited too.
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      fail("shape {} is over the limit of {} elements", to_string(shape), kMaxElements);
    }
  }
  return empty ? 0 : count;
}

std::string to_string(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

Tensor Tensor::zeros(DType type, std::vector<int64_t> shape) {
  const size_t size = element_count(shape) * size_of(type);
  void* memory = is_beyond_spare_memory(size) ? nullptr : std::calloc(std::max<size_t>(size, 1), 1);
  if (memory == nullptr) fail("out of memory for a tensor of shape {}", to_string(shape));
  return {type, std::move(shape), static_cast<std::byte*>(memory),
          std::shared_ptr<void>(memory, std::free)};
}

Tensor Tensor::of_numbers(DType type, std::vector<int64_t> shape, std::span<const double> values) {
  return filled_from(type, std::move(shape), values);
}

Tensor Tensor::of_integers(DType type, std::vector<int64_t> shape,
                           std::span<const int64_t> values) {
  return filled_from(type, std::move(shape), values);
}

Tensor Tensor::clone() const {
  Tensor copy = zeros(type, shape);
  std::ranges::copy(bytes(), copy.data);
  return copy;
}

template <class T>
T Tensor::get(int64_t index) const {
  return with_storage_type(type, [&](auto element, const char*) {
    std::memcpy(&element, data + index * sizeof element, sizeof element);
    return convert<T>(element);
  });
}

template <class T>
void Tensor::set(int64_t index, T value) const {
  with_storage_type(type, [&](auto element, const char*) {
    element = convert<decltype(element)>(value);
    std::memcpy(data + index * sizeof element, &element, sizeof element);
  });
}

template double Tensor::get(int64_t) const;
template int64_t Tensor::get(int64_t) const;
template uint64_t Tensor::get(int64_t) const;
template void Tensor::set(int64_t, double) const;
template void Tensor::set(int64_t, int64_t) const;
template void Tensor::set(int64_t, uint64_t) const;

}  // namespace ingot
