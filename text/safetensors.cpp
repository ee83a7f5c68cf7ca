// The format: a header's size in 8 little-endian bytes, the header in JSON, then the data.
#include "text/safetensors.h"

#include <cstring>

#include "runtime/error.h"
#include "runtime/tensor.h"
#include "text/settings.h"

namespace ingot {
namespace {

constexpr uint64_t kMaxHeaderBytes = 1 << 20;

DType type_named(const std::string& name) {
  if (name == "F32") return DType::f32;
  if (name == "F16") return DType::f16;
  if (name == "BF16") return DType::bf16;
  if (name == "F64") return DType::f64;
  fail("expected F32, F16, BF16 or F64, found \"{}\"", name);
}

}  // namespace

std::vector<float> read_safetensor(const std::filesystem::path& file, std::string_view bytes,
                                   const std::string& name, const std::vector<int64_t>& shape) {
  uint64_t header_size = UINT64_MAX;
  if (bytes.size() >= sizeof header_size) {
    std::memcpy(&header_size, bytes.data(), sizeof header_size);
    bytes.remove_prefix(sizeof header_size);
  }
  if (header_size > std::min<uint64_t>(bytes.size(), kMaxHeaderBytes)) {
    fail("{}: not a safetensors file with a header of at most 1 MiB", file.string());
  }
  const Settings entry = Settings(file, bytes.substr(0, header_size)).section(name);
  bytes.remove_prefix(header_size);
  if (!entry.exists()) fail("{}: there is no tensor \"{}\"", file.string(), name);
  const std::vector<int64_t> found = entry.integers("shape"),
                             range = entry.integers("data_offsets");
  const std::string type = entry.text("dtype").value_or("");

  const auto describe = [&] { return std::format("{}: tensor \"{}\"", file.string(), name); };
  return in_context(describe, [&] {
    if (found != shape) fail("expected the shape {}, found {}", to_string(shape), to_string(found));
    Tensor tensor{.type = type_named(type), .shape = shape};
    const auto size = static_cast<int64_t>(tensor.count() * size_of(tensor.type));
    if (range.size() != 2 || range[0] < 0 || range[0] > std::ssize(bytes) - size ||
        range[1] != range[0] + size) {
      fail("expected {} of the file's {} bytes of data, found the offsets {}", size, bytes.size(),
           to_string(range));
    }
    tensor.data = reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data() + range[0]));
    std::vector<float> values(tensor.count());
    for (int64_t i = 0; float& value : values) value = static_cast<float>(tensor.get<double>(i++));
    return values;
  });
}

}  // namespace ingot
