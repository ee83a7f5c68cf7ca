// Lowers the operators that map elements to elements, and folds the Views before them in.
#include <array>

#include "ops/cuda/kernels/map.h"
#include "ops/cuda/planner.h"
#include "ops/elementwise.h"
#include "ops/generators.h"
#include "ops/movement.h"
#include "ops/rotary.h"

namespace ingot::cuda {
namespace {

struct MapStep {
  Map map;
  std::array<StridedBuffer, 3> inputs;
  StridedBuffer result;

  void operator()(const Frame& frame) const {
    Map bound = map;
    for (size_t i = 0; i < inputs.size(); ++i) bound.inputs[i] = inputs[i].in(frame);
    bound.result = result.in(frame);
    Operand &from = bound.inputs[0].operand, &to = bound.result.operand;
    if (map.function == Function::cast && map.activation == Activation::none &&
        map.rotary_half == 0 && from.data != nullptr && from.type == to.type) {
      from = as_bits(from);
      to = as_bits(to);
      bound.on_integers = true;
    }
    launch(frame.queue, bound, frame.sizes.bound(map.count));
  }
};

// An operand that has not been read yet, as its node may still go to the CPU.
struct Source {
  Value value;  // null where the positions are the values
  Positions positions;

  StridedBuffer read(Planner& planner) const {
    return {value == nullptr ? kNoBuffer : planner.read(value), positions};
  }
};

Positions dense(Planner& planner, Value value) {
  return planner.positions(View::dense({value->count()}));
}

Source source_of(Planner& planner, Value value, const View& view) {
  const auto* inner = value->as<ViewOp>();
  if (inner != nullptr && !value->is_static) {
    const std::optional<View> whole = compose(view, inner->view, planner.facts());
    if (whole && std::ssize(whole->flattened()) <= Positions::kMaxDigits) {
      return {value->inputs[0], planner.positions(*whole)};
    }
  }
  return {value, planner.positions(view)};
}

void add_map(Planner& planner, Value node, Map map, std::span<const Source> sources) {
  map.count = planner.size(node->count());
  MapStep step{.map = map, .result = {planner.write_either(node), dense(planner, node)}};
  for (size_t i = 0; i < sources.size(); ++i) step.inputs[i] = sources[i].read(planner);
  planner.add_step(step);
}

void lower_function(Planner& planner, Value node, Map map) {
  require_kernel_type(node->type);
  std::vector<Source> sources;
  for (const Value input : node->inputs) {
    require_kernel_type(input->type);
    sources.push_back(source_of(planner, input, View::broadcast(input->shape, node->shape)));
  }
  map.on_integers = !is_float(node->inputs.back()->type);
  add_map(planner, node, map, sources);
}

struct Part {
  Source source;
  Positions place;
  Dim count;
};

void add_parts(Planner& planner, Value node, std::span<const Part> parts) {
  const BufferId result = planner.write_either(node);
  for (const Part& part : parts) {
    planner.add_step(
        MapStep{{.on_integers = !is_float(node->type), .count = planner.size(part.count)},
                {part.source.read(planner)},
                {result, part.place}});
  }
}

void lower_concat(Planner& planner, Value node, int axis) {
  const Shape strides = dense_strides(node->shape);
  std::vector<Part> parts;
  Dim before;
  for (const Value input : node->inputs) {
    parts.push_back(
        {source_of(planner, input, View::dense(input->shape)),
         planner.positions(View::strided(input->shape, strides, before * strides[axis])),
         input->count()});
    before = before + input->shape[axis];
  }
  add_parts(planner, node, parts);
}

void lower_shape(Planner& planner, Value node, const std::vector<Dim>& values) {
  std::vector<Part> parts;
  parts.reserve(values.size());
  for (const Dim& value : values) {
    parts.push_back(
        {{nullptr, {.offset = planner.size(value)}}, {.offset = {std::ssize(parts)}}, 1});
  }
  add_parts(planner, node, parts);
}

}  // namespace

void require_kernel_type(DType type) {
  for (const DType lacking : {DType::f64, DType::bf16, DType::u16, DType::u32, DType::u64}) {
    if (type == lacking) throw NoKernel{std::string(name_of(type))};
  }
}

Operand as_bits(Operand operand) {
  const size_t size = size_of(operand.type);
  operand.type = size == 8   ? DType::i64
                 : size == 4 ? DType::i32
                 : size == 2 ? DType::i16
                             : DType::u8;
  return operand;
}

void add_copy(Planner& planner, Value value, BufferId from, BufferId to) {
  const Positions in_order = dense(planner, value);
  planner.add_step(MapStep{
      {.count = planner.size(value->count())}, {StridedBuffer{from, in_order}}, {to, in_order}});
}

Lowered lower_map(Planner& planner, Value node) {
  if (const auto* elementwise = node->as<Elementwise>()) {
    lower_function(planner, node, {.function = elementwise->function});
  } else if (const auto* gelu = node->as<Gelu>()) {
    lower_function(planner, node, {.activation = gelu->activation});
  } else if (const auto* rotary = node->as<Rotary>()) {
    const auto half = static_cast<int>(rotary->distance(node->shape.back().constant_term()));
    lower_function(planner, node, {.rotary_half = half});
    return "rotate_halves";
  } else if (const auto* view = node->as<ViewOp>()) {
    add_map(planner, node, {}, std::array{source_of(planner, node->inputs[0], view->view)});
  } else if (const auto* range = node->as<Range>()) {
    add_map(planner, node, {.on_integers = true},
            std::array{Source{nullptr, planner.positions(range->view)}});
  } else if (const auto* concat = node->as<Concat>()) {
    lower_concat(planner, node, concat->axis);
  } else if (const auto* shape = node->as<ShapeOp>()) {
    lower_shape(planner, node, shape->values);
  } else {
    return {};
  }
  return "map_elements";
}

}  // namespace ingot::cuda
