// The C interface to tensors.
#include "api/boundary.h"
#include "api/handles.h"
#include "runtime/error.h"

using namespace ingot;

namespace {

DType checked_type(ingot_type type) {
  const auto narrow = static_cast<DType>(type);
  if (static_cast<ingot_type>(narrow) != type) fail_on_unknown("element type", type);
  size_of(narrow);  // fails on a number that is no type
  return narrow;
}

std::vector<int64_t> checked_shape(const int64_t* shape, size_t rank) {
  const auto sizes = array(shape, rank, "shape");
  element_count(sizes);
  return {sizes.begin(), sizes.end()};
}

void give(Tensor tensor, ingot_tensor** result) {
  required(result, "tensor");
  *result = give_tensor(std::move(tensor));
}

template <class Wide>
void copy_elements(const Tensor& from, const Tensor& to) {
  for (int64_t i = 0, count = from.count(); i < count; ++i) to.set(i, from.get<Wide>(i));
}

}  // namespace

const char* ingot_type_name(ingot_type type) {
  const char* name = nullptr;
  guarded([&] { name = name_of(checked_type(type)).begin(); });  // a literal, so it ends in NUL
  return name;
}

size_t ingot_type_size(ingot_type type) {
  size_t size = 0;
  guarded([&] { size = size_of(checked_type(type)); });
  return size;
}

ingot_status ingot_tensor_zeros(ingot_type type, const int64_t* shape, size_t rank,
                                ingot_tensor** tensor) {
  return guarded(
      [&] { give(Tensor::zeros(checked_type(type), checked_shape(shape, rank)), tensor); });
}

ingot_status ingot_tensor_borrow(ingot_type type, const int64_t* shape, size_t rank,
                                 const void* data, ingot_tensor** tensor) {
  return guarded([&] {
    Tensor borrowed{checked_type(type), checked_shape(shape, rank),
                    static_cast<std::byte*>(const_cast<void*>(data))};
    if (borrowed.count() > 0) required(data, "data");
    if (reinterpret_cast<uintptr_t>(data) % size_of(borrowed.type) != 0) {
      fail("{} data must be aligned to {} bytes", name_of(borrowed.type), size_of(borrowed.type));
    }
    give(std::move(borrowed), tensor);
  });
}

ingot_status ingot_tensor_share(const ingot_tensor* source, ingot_tensor** tensor) {
  return guarded([&] { give(*tensor_of(required(source, "source")), tensor); });
}

ingot_status ingot_tensor_convert(const ingot_tensor* source, ingot_type type,
                                  ingot_tensor** tensor) {
  return guarded([&] {
    const Tensor& from = *tensor_of(required(source, "source"));
    Tensor to = Tensor::zeros(checked_type(type), from.shape);
    if (is_float(from.type)) {
      copy_elements<double>(from, to);
    } else if (from.type == DType::u64) {
      copy_elements<uint64_t>(from, to);
    } else {
      copy_elements<int64_t>(from, to);
    }
    give(std::move(to), tensor);
  });
}

ingot_status ingot_tensor_load_proto(const char* path, ingot_tensor** tensor, ingot_text* name) {
  return guarded([&] {
    required(tensor, "tensor");
    const NamedTensor read = read_tensor_proto(required(path, "path"));
    // Mapped elements are read-only and perhaps unaligned.
    auto owned = std::make_unique<Tensor>(read.tensor.mapped ? read.tensor.clone() : read.tensor);
    if (name != nullptr) *name = give_text(read.name);
    *tensor = reinterpret_cast<ingot_tensor*>(owned.release());
  });
}

void ingot_tensor_free(ingot_tensor* tensor) { delete tensor_of(tensor); }

ingot_type ingot_tensor_type(const ingot_tensor* tensor) {
  return static_cast<ingot_type>(tensor_of(tensor)->type);
}

size_t ingot_tensor_rank(const ingot_tensor* tensor) { return tensor_of(tensor)->shape.size(); }

const int64_t* ingot_tensor_shape(const ingot_tensor* tensor) {
  return tensor_of(tensor)->shape.data();
}

size_t ingot_tensor_count(const ingot_tensor* tensor) { return tensor_of(tensor)->count(); }

void* ingot_tensor_data(const ingot_tensor* tensor) { return tensor_of(tensor)->data; }
