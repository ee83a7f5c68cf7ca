// Dense row-major tensors in host memory.
#pragma once

#include <filesystem>
#include <type_traits>
#include <utility>

#include "ingot/cpp/common.h"

namespace ingot {
inline namespace v1 {

enum class Type {
  float16 = INGOT_FLOAT16,
  bfloat16 = INGOT_BFLOAT16,
  float32 = INGOT_FLOAT32,
  float64 = INGOT_FLOAT64,
  int8 = INGOT_INT8,
  int16 = INGOT_INT16,
  int32 = INGOT_INT32,
  int64 = INGOT_INT64,
  uint8 = INGOT_UINT8,
  uint16 = INGOT_UINT16,
  uint32 = INGOT_UINT32,
  uint64 = INGOT_UINT64,
  boolean = INGOT_BOOL,
};

inline size_t size_of(Type type) { return ingot_type_size(static_cast<ingot_type>(type)); }
inline const char* name_of(Type type) { return ingot_type_name(static_cast<ingot_type>(type)); }
inline bool is_float(Type type) {
  return type == Type::float16 || type == Type::bfloat16 || type == Type::float32 ||
         type == Type::float64;
}

template <class T>
constexpr Type type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return Type::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::float32 : Type::float64;
  if (sizeof(T) == 1) return kSigned ? Type::int8 : Type::uint8;
  if (sizeof(T) == 2) return kSigned ? Type::int16 : Type::uint16;
  if (sizeof(T) == 4) return kSigned ? Type::int32 : Type::uint32;
  return kSigned ? Type::int64 : Type::uint64;
}

using Shape = std::vector<int64_t>;

// A handle: copies share the elements, and keep them alive.
class Tensor {
 public:
  // No tensor. As an input, it asks for the model's default.
  Tensor() = default;
  Tensor(const Tensor& other) {
    if (other) *this = share(other.handle_);
  }
  Tensor(Tensor&& other) noexcept
      : owned_(std::move(other.owned_)), handle_(std::exchange(other.handle_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(owned_, other.owned_);
    std::swap(handle_, other.handle_);
    return *this;
  }

  static Tensor zeros(Type type, const Shape& shape) {
    return make(ingot_tensor_zeros, static_cast<ingot_type>(type), shape.data(), shape.size());
  }
  // These use the caller's memory, which must outlive the tensor and its copies.
  static Tensor borrow(Type type, const Shape& shape, const void* data) {
    return make(ingot_tensor_borrow, static_cast<ingot_type>(type), shape.data(), shape.size(),
                data);
  }
  template <class T>
  static Tensor borrow(const Shape& shape, const T* data) {
    return borrow(type_of<T>(), shape, data);
  }
  static Tensor share(const ingot_tensor* handle) { return make(ingot_tensor_share, handle); }
  // Reads a serialised TensorProto, as in ONNX's test data. Gives its name too.
  static std::pair<std::string, Tensor> load_proto(const std::filesystem::path& path) {
    detail::OwnedText name;
    Tensor tensor =
        make([&](ingot_tensor** out) { return ingot_tensor_load_proto(path.c_str(), out, &name); });
    return {name.str(), std::move(tensor)};
  }

  // A copy of the elements.
  Tensor convert(Type type) const {
    return make(ingot_tensor_convert, handle_, static_cast<ingot_type>(type));
  }

  explicit operator bool() const { return handle_ != nullptr; }
  const ingot_tensor* handle() const { return handle_; }
  // The rest need a tensor.
  Type type() const { return static_cast<Type>(ingot_tensor_type(handle_)); }
  Shape shape() const {
    const int64_t* sizes = ingot_tensor_shape(handle_);
    return {sizes, sizes + ingot_tensor_rank(handle_)};
  }
  size_t count() const { return ingot_tensor_count(handle_); }
  size_t byte_count() const { return count() * size_of(type()); }
  void* bytes() const { return ingot_tensor_data(handle_); }
  template <class T>
  T* data() const {
    if (type() != type_of<T>()) {
      throw Error(std::string("the tensor holds ") + name_of(type()) + ", not " +
                  name_of(type_of<T>()));
    }
    return static_cast<T*>(bytes());
  }

 private:
  friend class Generator;
  friend class Session;

  template <class Create, class... Arguments>
  static Tensor make(Create function, const Arguments&... arguments) {
    Tensor tensor;
    tensor.owned_ = detail::create(ingot_tensor_free, function, arguments...);
    tensor.handle_ = tensor.owned_.get();
    return tensor;
  }

  detail::Handle<ingot_tensor> owned_{nullptr, nullptr};  // null for a session's own output
  const ingot_tensor* handle_ = nullptr;
};

}  // namespace v1
}  // namespace ingot
