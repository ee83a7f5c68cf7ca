// Maps tensors, and keeps external data inside the model's folder.
#include "loader/weights.h"

#include <algorithm>
#include <charconv>

#include "runtime/error.h"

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

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path.empty() ? "." : path, error);
  if (error) fail("{}: {}", path.string(), error.message());
  return real;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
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

std::shared_ptr<const MappedFile> Weights::open(const std::string& location) const {
  if (path_ == kNameInMemory) fail("a model from memory needs a folder to read it from");
  const fs::path relative(location);
  if (relative.has_root_path()) fail("the location must be relative, not an absolute path");
  if (std::find(relative.begin(), relative.end(), "..") != relative.end()) {
    fail("the location must not lead outside the model's folder through \"..\"");
  }
  // In a hub's cache, the model and its data are both links into one other folder.
  const fs::path real = real_path(path_.parent_path() / relative);
  if (!is_inside(real, real_path(path_.parent_path())) &&
      (path_.filename() == kNameInMemory || !is_inside(real, real_path(path_).parent_path()))) {
    fail("links to {}, which is outside the model's folder", real.string());
  }
  auto file = std::make_shared<const MappedFile>(real);
  refuse_lfs_pointer(*file);
  return file;
}

}  // namespace ingot
