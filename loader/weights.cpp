// Maps tensors, and keeps external data inside the model's folder.
#include "loader/weights.h"

#include <charconv>

#include "runtime/error.h"
#include "runtime/os/contained_path.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kSmallestMappedBytes = 4096;

uint64_t byte_count(const Tensor& tensor) { return tensor.count() * size_of(tensor.type); }

Tensor place(Tensor tensor, const std::shared_ptr<const MappedFile>& file, FileRange range) {
  if (range.size != byte_count(tensor)) {
    fail("{} {} needs {} bytes of data, found {}", name_of(tensor.type), to_string(tensor.shape),
         byte_count(tensor), range.size);
  }
  const std::span<const std::byte> bytes = file->bytes();
  if (range.offset > bytes.size() || range.size > bytes.size() - range.offset) {
    fail("{} bytes at offset {} lie past the end of the file, which has {}", range.size,
         range.offset, bytes.size());
  }
  if (range.size == 0) return Tensor::zeros(tensor.type, tensor.shape);
  tensor.data = const_cast<std::byte*>(bytes.data() + range.offset);
  tensor.owner = file;
  tensor.mapped = true;
  if (range.size >= kSmallestMappedBytes) return tensor;
  Tensor copy = Tensor::zeros(tensor.type, tensor.shape);
  file->read(tensor.bytes(), copy.data);
  return copy;
}

uint64_t number_in(const std::map<std::string, std::string>& entries, const std::string& key,
                   uint64_t otherwise) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return otherwise;
  const std::string& text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the {} must be a number of bytes, found \"{}\"", key, text);
  }
  return number;
}

}  // namespace

void refuse_lfs_pointer(const MappedFile& file) {
  if (file.text().starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`");
  }
}

Tensor Weights::embedded(Tensor tensor, FileRange range) const {
  return place(std::move(tensor), file_, range);
}

Tensor Weights::external(Tensor tensor, const std::map<std::string, std::string>& entries) {
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty()) fail("external data has no location");
  const std::string& location = entry->second;
  if (location.find('\0') != std::string::npos) fail("external data has a NUL in its location");
  return in_context([&] { return std::format("external data \"{}\"", location); },
                    [&] {
                      std::shared_ptr<const MappedFile>& file = by_location_[location];
                      if (!file) file = open(location);
                      const FileRange range{number_in(entries, "offset", 0),
                                            number_in(entries, "length", byte_count(tensor))};
                      return place(std::move(tensor), file, range);
                    });
}

std::shared_ptr<const MappedFile> Weights::open(const std::string& location) {
  if (path_ == kNameInMemory) fail("a model from memory needs a folder to read it from");
  const fs::path real = resolve_beside(path_, location);
  std::shared_ptr<const MappedFile>& file = by_real_path_[real];
  if (!file) file = std::make_shared<const MappedFile>(real);
  refuse_lfs_pointer(*file);
  return file;
}

uint64_t Weights::file_bytes() const {
  uint64_t bytes = file_->bytes().size();
  for (const auto& [path, file] : by_real_path_) bytes += file->bytes().size();
  return bytes;
}

}  // namespace ingot
