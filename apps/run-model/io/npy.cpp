// Reads and writes .npy: a signature, a version, a Python dictionary, and the elements.
#include "io/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "io/console.h"

namespace run_model {
namespace {

using ingot::Shape, ingot::Tensor, ingot::Type;

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 16;

// ml_dtypes saves bfloat16 as two raw bytes.
constexpr std::pair<std::string_view, Type> kCodes[] = {
    {"f2", Type::float16},  {"f4", Type::float32}, {"f8", Type::float64}, {"i1", Type::int8},
    {"i2", Type::int16},    {"i4", Type::int32},   {"i8", Type::int64},   {"u1", Type::uint8},
    {"u2", Type::uint16},   {"u4", Type::uint32},  {"u8", Type::uint64},  {"b1", Type::boolean},
    {"V2", Type::bfloat16},
};

void read_exactly(const ReadSome& read_some, void* data, size_t size, std::string_view part) {
  for (size_t done = 0; done < size;) {
    const size_t count = read_some(static_cast<char*>(data) + done, size - done);
    if (count == 0) fail("truncated: expected {} bytes of {}, found {}", size, part, done);
    done += count;
  }
}

std::string read_header(const ReadSome& read_some) {
  std::string start(kSignature.size() + 2, '\0');
  read_exactly(read_some, start.data(), start.size(), ".npy signature");
  if (!start.starts_with(kSignature)) fail("not an .npy file; save it with numpy.save");
  const int version = static_cast<unsigned char>(start[kSignature.size()]);
  if (version < 1 || version > 3) fail("unknown .npy version {}", version);
  uint32_t size = 0;
  read_exactly(read_some, &size, version == 1 ? 2 : 4, "header size");
  if (size > kMaxHeaderBytes) fail("the header is over the limit of {} bytes", kMaxHeaderBytes);
  std::string header(size, '\0');
  read_exactly(read_some, header.data(), size, "header");
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  return header;
}

// The rest of the header, from the key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const size_t at = header.find(label);
  if (at == std::string_view::npos) fail("the header has no '{}'", key);
  return header.substr(at + label.size());
}

Type parse_type(std::string_view value) {
  const std::string_view code = value.substr(0, value.find('\'', 1));
  if (!value.starts_with('\'') || code.size() < 2) fail("expected numbers, found records");
  for (const auto& [known, type] : kCodes) {
    if (code.substr(2) == known) return type;
  }
  fail("expected booleans, integers or floats of up to 64 bits, found type {}'", code);
}

Shape parse_shape(std::string_view value) {
  Shape shape;
  if (!value.starts_with('(')) fail("the header's shape is not a tuple");
  value.remove_prefix(1);
  while (!value.starts_with(')')) {
    const auto [end, error] = std::from_chars(value.begin(), value.end(), shape.emplace_back());
    if (error != std::errc()) fail("the header's shape is not a tuple of sizes");
    value = {end, value.end()};
    if (value.starts_with('L')) value.remove_prefix(1);  // Python 2
    if (value.starts_with(',')) value.remove_prefix(1);
  }
  return shape;
}

void swap_bytes(const Tensor& tensor) {
  const size_t size = size_of(tensor.type());
  auto* element = static_cast<char*>(tensor.bytes());
  for (size_t left = tensor.count(); left > 0; --left, element += size) {
    std::reverse(element, element + size);
  }
}

// The elements of `stored` lie with the first axis fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Shape shape = stored.shape();
  const size_t size = size_of(stored.type());
  Tensor result = Tensor::zeros(stored.type(), shape);
  Shape strides(shape.size(), 1), index(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  const auto* from = static_cast<const char*>(stored.bytes());
  auto* to = static_cast<char*>(result.bytes());
  int64_t place = 0;
  for (size_t left = stored.count(); left > 0; --left, from += size) {
    std::memcpy(to + place * size, from, size);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      place += strides[axis];
      if (++index[axis] < shape[axis]) break;
      place -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return result;
}

}  // namespace

Tensor read_npy(const ReadSome& read_some) {
  const std::string header = read_header(read_some);
  const std::string_view type = value_of(header, "descr");
  // Its pages cost nothing until they are written, so a header cannot claim memory by itself.
  Tensor tensor = Tensor::zeros(parse_type(type), parse_shape(value_of(header, "shape")));
  read_exactly(read_some, tensor.bytes(), tensor.byte_count(), "elements");
  // Reading to the end is also what makes a zip archive verify its checksum.
  if (char extra = 0; read_some(&extra, 1) > 0) fail("there are more bytes after the array");
  if (type.starts_with("'>")) swap_bytes(tensor);
  const bool is_fortran = value_of(header, "fortran_order").starts_with("True");
  return is_fortran && tensor.shape().size() > 1 ? from_fortran_order(tensor) : tensor;
}

std::string npy_header(Type type, const Shape& shape) {
  constexpr size_t kAlignment = 64, kPrefixBytes = 10, kMaxDigits = 19;
  const auto* code = std::ranges::find(kCodes, type, &std::pair<std::string_view, Type>::second);
  std::string sizes;
  for (const int64_t size : shape) {
    sizes += fmt::format("{:{}},", size, sizes.empty() ? kMaxDigits : 1);
  }
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 size_of(type) == 1 ? '|' : '<', code->first, sizes);
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ').push_back('\n');
  const char version_and_size[] = {1, 0, static_cast<char>(text.size()),
                                   static_cast<char>(text.size() >> 8)};
  return std::string(kSignature).append(version_and_size, sizeof version_and_size) + text;
}

}  // namespace run_model
