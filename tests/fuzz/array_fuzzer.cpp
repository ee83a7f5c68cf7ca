// Any bytes as an .npy file and as an .npz file. An array that is read must survive being written.
#include <cstring>

#include "io/npy.h"
#include "io/tensor_files.h"
#include "tests/fuzz/harness.h"

namespace {

using ingot::require, ingot::Tensor;

Tensor read(std::string_view bytes) {
  return run_model::read_npy([&](void* data, size_t size) {
    const size_t count = bytes.copy(static_cast<char*>(data), size);
    bytes.remove_prefix(count);
    return count;
  });
}

std::string_view elements_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.bytes()), tensor.byte_count()};
}

void write_and_read(const Tensor& tensor) {
  try {
    const Tensor copy =
        read(run_model::npy_header(tensor.type(), tensor.shape()).append(elements_of(tensor)));
    require(copy.type() == tensor.type() && copy.shape() == tensor.shape(), "the header stays");
    require(elements_of(copy) == elements_of(tensor), "the elements stay");
  } catch (const ingot::Error& error) {
    require(false, error.what());
  }
}

void use(std::string_view bytes) {
  if (!bytes.starts_with("PK")) return write_and_read(read(bytes));
  const std::filesystem::path path = ingot::scratch_folder() / "input.npz";
  ingot::write_file(path, bytes);
  for (const auto& [name, tensor] : run_model::read_npz(path)) write_and_read(tensor);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    use(ingot::text_of(data, size));
  } catch (const ingot::Error& error) {
    require(error.status() != INGOT_INTERNAL_ERROR, error.what());
  }
  return 0;
}
