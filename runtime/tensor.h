// Dense row-major tensors of concrete shape, in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// The numbers are ONNX's.
enum class DType : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

size_t size_of(DType type);
bool is_float(DType type);
std::string_view name_of(DType type);  // as NumPy names it

inline constexpr size_t kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t{1} << 36;

// Fails on a negative size, and beyond kMaxRank or kMaxElements.
int64_t element_count(std::span<const int64_t> shape);
std::string to_string(std::span<const int64_t> shape);

// A handle: copies share the elements, and `const` does not protect them.
struct Tensor {
  DType type = DType::f32;
  std::vector<int64_t> shape;
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;  // null if the memory is borrowed
  // Lies in a MappedFile: read-only, perhaps unaligned, and its pages may be released.
  bool mapped = false;

  static Tensor zeros(DType type, std::vector<int64_t> shape);
  static Tensor of_numbers(DType type, std::vector<int64_t> shape, std::span<const double> values);
  static Tensor of_integers(DType type, std::vector<int64_t> shape,
                            std::span<const int64_t> values);

  int64_t count() const { return element_count(shape); }
  std::span<std::byte> bytes() const { return {data, count() * size_of(type)}; }
  Tensor clone() const;  // aligned, and owning its memory

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  // One element, converted from or to T (double, int64_t or uint64_t), at any alignment.
  template <class T>
  T get(int64_t index) const;
  template <class T>
  void set(int64_t index, T value) const;
};

}  // namespace ingot
