// Joins parsing, linking and lowering.
#include "loader/onnx_model.h"

#include "loader/lowering.h"
#include "runtime/error.h"

namespace ingot {
namespace {

void require_declared_type(std::string_view role, const Port& port, DType found) {
  if (carried_type(found) == carried_type(port.type)) return;
  fail("{} \"{}\" is declared as {}, found {}", role, port.name, name_of(port.type),
       name_of(found));
}

}  // namespace

struct OnnxModel::Contents {
  explicit Contents(SourceModel parsed) : source(std::move(parsed)), linked(link(source)) {}
  SourceModel source;
  LinkedModel linked;
};

OnnxModel::OnnxModel(const std::filesystem::path& path, std::shared_ptr<const MappedFile> file) {
  if (!file) file = std::make_shared<const MappedFile>(path);
  contents_ = in_context([&] { return path.string(); },
                         [&] { return std::make_unique<const Contents>(parse_model(path, file)); });
  file->release(file->bytes());
}

OnnxModel::OnnxModel(OnnxModel&&) noexcept = default;
OnnxModel::~OnnxModel() = default;

const std::vector<Port>& OnnxModel::inputs() const { return contents_->source.inputs; }
const std::vector<Port>& OnnxModel::outputs() const { return contents_->source.outputs; }
size_t OnnxModel::node_count() const { return contents_->linked.node_count; }

Values OnnxModel::lower(Builder& builder, const Values& inputs,
                        std::vector<NodeOutput>* inner) const {
  const SourceModel& source = contents_->source;
  if (inputs.size() != source.inputs.size()) {
    fail("the model has {} inputs, found {}", source.inputs.size(), inputs.size());
  }
  builder.folding().allow_for_file_bytes(source.file_bytes);
  Lowering lowering(builder, contents_->linked.slot_count, inner);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = source.inputs[index];
    if (!inputs[index]) {
      if (!port.has_default) fail("input \"{}\" is missing", port.name);
      continue;
    }
    require_declared_type("input", port, inputs[index]->type);
    builder.graph().origin = port.name;
    lowering.at(static_cast<Slot>(index)) = lowering.carry(inputs[index]);
  }

  Values outputs;
  for (const Operand& result : lowering.run(contents_->linked.main)) {
    const Port& port = source.outputs[outputs.size()];
    require_declared_type("output", port, result.declared);
    builder.graph().origin = port.name;
    outputs.push_back(builder.cast(result.value, port.type));
  }
  return outputs;
}

}  // namespace ingot
