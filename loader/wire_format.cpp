// Walks protobuf's wire format along the fields of onnx.proto that lead to tensors.
#include "loader/wire_format.h"

#include <algorithm>
#include <array>
#include <optional>

#include "loader/source.h"
#include "runtime/error.h"

namespace ingot {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// A parsed field takes up to a hundred times its bytes in the file, so those that nothing reads
// are dropped.
constexpr size_t kMaxFields = 16 * kMaxSourceNodes;
constexpr uint64_t kRawDataField = 9;

struct Field {
  Message parent;
  uint64_t number;
  std::optional<Message> child;  // none for a field that is dropped
};

constexpr auto kFields = std::to_array<Field>({
    {Message::model, 7, Message::graph},
    {Message::model, 14},  // metadata_props
    {Message::model, 20},  // training_info
    {Message::model, 26},  // configuration
    {Message::model, 25, Message::function},
    {Message::function, 7, Message::node},
    {Message::function, 11, Message::attribute},
    {Message::function, 12},  // value_info
    {Message::function, 14},  // metadata_props
    {Message::graph, 1, Message::node},
    {Message::graph, 5, Message::tensor},
    {Message::graph, 13},  // value_info
    {Message::graph, 14},  // quantization_annotation
    {Message::graph, 16},  // metadata_props
    {Message::node, 5, Message::attribute},
    {Message::node, 6},   // doc_string
    {Message::node, 9},   // metadata_props
    {Message::node, 10},  // device_configurations
    {Message::attribute, 5, Message::tensor},
    {Message::attribute, 6, Message::graph},
    {Message::attribute, 9},   // strings
    {Message::attribute, 10},  // tensors
    {Message::attribute, 11},  // graphs
    {Message::attribute, 15},  // type_protos
    {Message::attribute, 23},  // sparse_tensors
    {Message::tensor, 6},      // string_data
    {Message::tensor, 16},     // metadata_props
});

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void append_field(std::string& out, uint64_t tag, std::string_view payload) {
  append_varint(out, tag);
  append_varint(out, payload.size());
  out.append(payload);
}

class Walker {
 public:
  explicit Walker(const MappedFile& file) : mapping_(file), file_(file.text()) {}

  std::string rewrite(std::string_view rest, Message message, int depth) {
    if (message == Message::graph && ++depth > kMaxNesting) {
      fail("subgraphs nest more than {} deep", kMaxNesting);
    }
    if (message == Message::node && ++nodes_ > kMaxSourceNodes) {
      fail("has more than {} nodes", kMaxSourceNodes);
    }
    std::string out;
    while (!rest.empty()) {
      const std::string_view start = rest;
      const uint64_t tag = take_varint(rest);
      const std::string_view payload = take_payload(rest, tag);
      const bool delimited = (tag & 7) == kDelimited;
      // Some writers give each number of a tensor a field of its own.
      if ((delimited || message != Message::tensor) && ++fields_ > kMaxFields) {
        fail("has more than {} fields", kMaxFields);
      }
      const auto field = std::ranges::find_if(kFields, [&](const Field& candidate) {
        return candidate.parent == message && candidate.number == tag >> 3;
      });
      if (delimited && message == Message::tensor && tag >> 3 == kRawDataField) {
        const FileRange range{offset_of(payload), payload.size()};
        append_field(out, tag, {reinterpret_cast<const char*>(&range), sizeof range});
        release_before(range.offset + range.size);
      } else if (!delimited || field == kFields.end()) {
        out.append(start.substr(0, start.size() - rest.size()));
      } else if (field->child) {
        append_field(out, tag, rewrite(payload, *field->child, depth));
      }
    }
    return out;
  }

 private:
  uint64_t offset_of(std::string_view part) const { return part.data() - file_.data(); }

  // Each page that is touched brings its neighbours in, and those hold weights.
  void release_before(uint64_t offset) {
    constexpr uint64_t kStep = 8 << 20;
    if (offset - released_ < kStep) return;
    mapping_.release(mapping_.bytes().subspan(released_, offset - released_));
    released_ = offset;
  }

  [[noreturn]] void fail_at(std::string_view rest) const {
    fail("not an ONNX file, or a damaged one: invalid protobuf at byte {}", offset_of(rest));
  }

  std::string_view take(std::string_view& rest, uint64_t size) const {
    if (size > rest.size()) {
      if (offset_of(rest) + rest.size() != file_.size()) fail_at(rest);
      fail("truncated, or not an ONNX file: a field at byte {} needs {} bytes, and {} are left",
           offset_of(rest), size, rest.size());
    }
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  uint64_t take_varint(std::string_view& rest) const {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(rest, 1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail_at(rest);
  }

  std::string_view take_payload(std::string_view& rest, uint64_t tag) const {
    if (tag >> 3 == 0 || tag > UINT32_MAX) fail_at(rest);
    switch (tag & 7) {
      case kVarint:
        take_varint(rest);
        return {};
      case kFixed64:
        return take(rest, 8);
      case kFixed32:
        return take(rest, 4);
      case kDelimited:
        return take(rest, take_varint(rest));
      default:
        fail_at(rest);
    }
  }

  const MappedFile& mapping_;
  std::string_view file_;
  uint64_t released_ = 0;
  size_t nodes_ = 0, fields_ = 0;
};

}  // namespace

std::string without_raw_data(const MappedFile& file, Message message) {
  return Walker(file).rewrite(file.text(), message, 0);
}

}  // namespace ingot
