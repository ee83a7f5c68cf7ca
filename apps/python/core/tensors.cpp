// Matches Ingot's element types with DLPack's, and lends memory in both directions.
#include "tensors.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ingot_python {
namespace {

using ingot::Type;
using Code = nb::dlpack::dtype_code;

constexpr std::pair<Type, Code> kTypes[] = {
    {Type::float32, Code::Float}, {Type::int64, Code::Int},       {Type::int32, Code::Int},
    {Type::float16, Code::Float}, {Type::bfloat16, Code::Bfloat}, {Type::float64, Code::Float},
    {Type::int8, Code::Int},      {Type::int16, Code::Int},       {Type::uint8, Code::UInt},
    {Type::uint16, Code::UInt},   {Type::uint32, Code::UInt},     {Type::uint64, Code::UInt},
    {Type::boolean, Code::Bool}};

nb::dlpack::dtype dlpack_type(Type type) {
  const Code code = std::ranges::find(kTypes, type, &std::pair<Type, Code>::first)->second;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(type)), 1};
}

template <class Matches>
Type find_type(const Matches& matches, const std::string& what) {
  for (const auto& [type, code] : kTypes) {
    if (matches(type)) return type;
  }
  throw ingot::Error(what + ": expected an element type of real numbers or booleans");
}

// The array keeps `self` alive.
template <class... Traits>
nb::object lend(nb::handle self) {
  const ingot::Tensor& tensor = nb::cast<SharedTensor&>(self).tensor;
  const ingot::Shape shape = tensor.shape();
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  static std::max_align_t nothing;  // an empty tensor may have no address, but an array needs one
  return nb::ndarray<Traits...>(tensor.count() > 0 ? tensor.bytes() : &nothing, sizes.size(),
                                sizes.data(), self, nullptr, dlpack_type(tensor.type()))
      .cast();
}

}  // namespace

SharedTensor SharedTensor::borrow(nb::handle array, const std::string& what) {
  if (nb::isinstance<SharedTensor>(array)) return nb::cast<SharedTensor&>(array);
  DenseArray<nb::ro> source;
  if (!nb::try_cast(array, source)) {
    throw ingot::Error(what + ": expected an array of numbers in host memory, found " +
                       nb::inst_name(array).c_str());
  }
  const Type type = find_type([&](Type each) { return dlpack_type(each) == source.dtype(); }, what);
  const ingot::Shape shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  return {ingot::Tensor::borrow(type, shape, source.data()), source};
}

void bind_tensors(nb::module_& module) {
  nb::class_<SharedTensor>(module, "Tensor")
      .def_static("borrow", &SharedTensor::borrow)
      .def("shape", [](const SharedTensor& self) { return self.tensor.shape(); })
      .def("dtype", [](const SharedTensor& self) { return name_of(self.tensor.type()); })
      .def("convert",
           [](const SharedTensor& self, const std::string& name) {
             const Type type = find_type([&](Type each) { return name == name_of(each); }, name);
             return SharedTensor{released([&] { return self.tensor.convert(type); })};
           })
      .def("numpy", lend<nb::numpy>)
      .def("dlpack", lend<nb::array_api>);
}

}  // namespace ingot_python
