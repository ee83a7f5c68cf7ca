// An .npz file is a zip archive with NAME.npy for each tensor.
#include "io/tensor_files.h"

#include <algorithm>
#include <deque>
#include <set>

#include <zip.h>

#include "io/console.h"
#include "io/input_file.h"
#include "io/npy.h"

namespace run_model {
namespace {

using ingot::NamedTensors, ingot::Tensor, ingot::Type;
using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

constexpr std::string_view kNpy = ".npy";

Archive open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  if (code == ZIP_ER_NOZIP) fail("truncated, or not an .npz file; save it with numpy.savez");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open: {}", cause);
}

void add_input(NamedTensors& inputs, const std::string& name, Tensor tensor) {
  if (!inputs.emplace(name, std::move(tensor)).second) fail("input \"{}\" is given twice", name);
}

Tensor read_member(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  if (!member) fail("{}", zip_strerror(archive));
  return read_npy([&](void* data, size_t size) {
    const zip_int64_t count = zip_fread(member.get(), data, size);
    if (count < 0) fail("{}", zip_file_strerror(member.get()));
    return count;
  });
}

// So that an archive unpacks to no more than deflate can make of its bytes.
void require_plain_members(zip_t* archive, uintmax_t file_bytes) {
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t member{};
    if (zip_stat_index(archive, index, 0, &member) != 0) fail("{}", zip_strerror(archive));
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
      fail("expected stored or deflated members, found compression method {}", member.comp_method);
    }
    if (member.comp_size > file_bytes) fail("its members overlap, or it is truncated");
    file_bytes -= member.comp_size;
  }
}

// An archive may be unpacked by a tool that takes its names as paths.
void require_harmless_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  if (("/" + name).find("/../") == std::string::npos) return;
  fail("the name \"{}\" has \"..\" for a folder, and cannot be written to an .npz file", name);
}

void read_members(const std::string& path, NamedTensors& inputs) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  require_plain_members(archive.get(), std::filesystem::file_size(path));
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored_name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (stored_name == nullptr) fail("{}", zip_strerror(archive.get()));
    std::string name = stored_name;
    Tensor tensor = within(name, [&] { return read_member(archive.get(), index); });
    if (name.ends_with(kNpy)) name.resize(name.size() - kNpy.size());
    add_input(inputs, name, std::move(tensor));
  }
}

Tensor read_tensor(const std::string& path) {
  if (path.ends_with(".pb")) return Tensor::load_proto(path).second;
  if (path.ends_with(".npz")) fail("{}: an .npz file names its own tensors; drop NAME=", path);
  InputFile file(path);
  return within(file.name(), [&] {
    return read_npy([&](void* data, size_t size) { return file.read_some(data, size); });
  });
}

std::string only_input(const ingot::Model& model, const std::string& path) {
  std::vector<ingot::Port> ports = model.inputs();
  std::erase_if(ports, [](const ingot::Port& port) { return port.has_default; });
  if (ports.size() != 1) fail("{}: the model has {} inputs; use NAME=FILE", path, ports.size());
  return ports[0].name;
}

}  // namespace

NamedTensors read_inputs(const std::vector<std::string>& arguments, const ingot::Model& model) {
  NamedTensors inputs;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals != std::string::npos && !std::filesystem::exists(argument)) {
      add_input(inputs, argument.substr(0, equals), read_tensor(argument.substr(equals + 1)));
    } else if (argument.ends_with(".npz")) {
      within(argument, [&] { read_members(argument, inputs); });
    } else {
      add_input(inputs, only_input(model, argument), read_tensor(argument));
    }
  }
  return inputs;
}

NamedTensors read_npz(const std::string& path) {
  NamedTensors tensors;
  within(path, [&] { read_members(path, tensors); });
  return tensors;
}

void write_npz(OutputFile& file, const TensorList& tensors) {
  // libzip reads these only as the archive closes.
  std::deque<std::pair<std::string, Tensor>> members;
  Archive archive = within(file.name(), [&] { return open_archive(file.draft(), ZIP_CREATE); });
  const auto require = [&](bool done) {
    if (!done) fail("{}: cannot write: {}", file.name(), zip_strerror(archive.get()));
  };
  std::set<std::string> written;
  for (const auto& [key, given] : tensors) {
    if (!written.insert(key).second) continue;
    within(file.name(), [&] { require_harmless_name(key); });
    const Tensor tensor = given.type() == Type::bfloat16 ? given.convert(Type::float32) : given;
    std::string& header =
        members.emplace_back(npy_header(tensor.type(), tensor.shape()), tensor).first;
    const zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
        {static_cast<zip_uint8_t*>(tensor.bytes()), tensor.byte_count()}};
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts, std::size(parts), 0);
    require(source != nullptr);
    const std::string name = key + std::string(kNpy);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  file.commit();
}

}  // namespace run_model
