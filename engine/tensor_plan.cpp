// Gives the inputs' sizes symbols, and binds them for each run.
#include "engine/tensor_plan.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "engine/inner_values.h"
#include "engine/token_inputs.h"
#include "fusion/select_rows.h"
#include "runtime/error.h"

namespace ingot {
namespace {

// A plan is kept for each value of an input that decides a shape, so such inputs must be small.
constexpr int64_t kMaxConstantInputElements = 1 << 20;
constexpr int64_t kMaxGuessedImageSide = 1024;
constexpr std::chrono::seconds kLongestGuessing{10};

std::string describe(const std::vector<DeclaredSize>& shape) {
  std::string text;
  for (const DeclaredSize& size : shape) {
    if (!text.empty()) text += ", ";
    text += size.value ? std::to_string(*size.value) : size.name.empty() ? "?" : size.name;
  }
  return "[" + text + "]";
}

// Sizes share a symbol if they are equal now, and either named alike or placed alike.
class Symbols {
 public:
  Shape of(const Port& port, std::span<const int64_t> sizes) {
    Shape shape;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const DeclaredSize declared = port.shape ? (*port.shape)[axis] : DeclaredSize{};
      const std::string name = declared.name.empty() ? std::format("d{}", axis) : declared.name;
      const auto [entry, is_new] =
          known_.try_emplace({name, sizes[axis], declared.value.has_value()}, sizes[axis]);
      if (is_new && !declared.value) entry->second = facts.add_symbol(name, sizes[axis]);
      shape.push_back(entry->second);
    }
    return shape;
  }

  Facts facts;

 private:
  std::map<std::tuple<std::string, int64_t, bool>, Dim> known_;
};

// An example without data has only a shape.
std::unique_ptr<TensorPlan> build(const OnnxModel& model, InputTensors examples, bool fusion,
                                  bool guessed, InnerValues* inner = nullptr) {
  const std::vector<Port>& ports = model.inputs();
  auto plan = std::make_unique<TensorPlan>();
  Symbols symbols;
  if (guessed) symbols.facts.allow_other_examples();
  plan->inputs.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (examples[i] != nullptr) plan->inputs[i] = {symbols.of(ports[i], examples[i]->shape)};
  }
  specialise(*plan, symbols.facts, [&](Builder& builder, const auto& constant_inputs) {
    const std::set<std::string_view> constant(constant_inputs.begin(), constant_inputs.end());
    Values inputs(ports.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!plan->inputs[i]) continue;
      Shape shape = plan->inputs[i]->shape;
      for (Dim& size : shape) size = builder.facts().resolve(size);
      inputs[i] = builder.graph().add_input(ports[i].name, ports[i].type, shape);
      if (!constant.contains(ports[i].name)) continue;
      if (guessed && examples[i]->data == nullptr) {
        fail("the graph's form depends on the contents of input \"{}\"", ports[i].name);
      }
      if (examples[i]->count() > kMaxConstantInputElements) {
        fail("input \"{}\" decides a shape, and is over the limit of {} elements for that",
             ports[i].name, kMaxConstantInputElements);
      }
      plan->inputs[i]->contents = examples[i]->clone();
      inputs[i] = builder.constant(*plan->inputs[i]->contents);
    }
    if (inner != nullptr) return inner->build(builder, model, inputs, fusion);
    builder.graph().outputs = model.lower(builder, inputs);
    if (!fusion) return;
    plan->unfused = fuse(builder.graph());
    select_single_rows(builder.graph());
  });
  return plan;
}

// Sizes of one name get one guess. With `side`, it is the guess for all axes but the first.
std::vector<int64_t> guess_shape(const Port& port, std::optional<int64_t> side,
                                 std::map<std::string, int64_t>& by_name) {
  const auto for_tokens = shape_for_tokens(port, 2, 5, 3);
  if (!port.shape && !for_tokens) fail("input \"{}\" does not declare its rank", port.name);
  if (!port.shape) return evaluate(*for_tokens, {});
  std::vector<int64_t> sizes;
  for (const DeclaredSize& size : *port.shape) {
    const size_t axis = sizes.size();
    const std::string name = size.name.empty() ? std::to_string(axis) : size.name;
    const int64_t guess = for_tokens         ? (*for_tokens)[axis].constant_term()
                          : side && axis > 0 ? *side
                                             : 2 + std::ssize(by_name);
    sizes.push_back(size.value ? *size.value : by_name.try_emplace(name, guess).first->second);
    if (for_tokens && !size.value) sizes.back() = guess;
  }
  return sizes;
}

std::unique_ptr<TensorPlan> build_for_guesses(const OnnxModel& model, std::optional<int64_t> side,
                                              bool fusion) {
  std::vector<Tensor> guesses(model.inputs().size());
  std::vector<const Tensor*> examples;
  std::map<std::string, int64_t> by_name;
  for (const Port& port : model.inputs()) {
    Tensor& guess = guesses[examples.size()];
    examples.push_back(port.has_default ? nullptr : &guess);
    if (port.has_default) continue;
    guess = {port.type, guess_shape(port, side, by_name)};
    if (role_of(port) == Role::use_cache && guess.count() == 1) {
      guess = Tensor::zeros(port.type, guess.shape);
      guess.set<int64_t>(0, 1);
    }
  }
  return build(model, examples, fusion, true);
}

// A sequence longer than a table of positions fails at some node deep inside. Say the real cause.
void fail_if_too_long(const OnnxModel& model, InputTensors tensors) {
  std::unique_ptr<TensorPlan> typical;
  try {
    typical = build_for_guesses(model, std::nullopt, false);
  } catch (const Error&) {
    return;
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == nullptr || !typical->inputs[i] || role_of(model.inputs()[i]) != Role::ids) {
      continue;
    }
    const Facts& facts = typical->graph.facts;
    const auto limit = typical->table_limit(facts.resolve(typical->inputs[i]->shape.back()));
    if (limit && !tensors[i]->shape.empty() && tensors[i]->shape.back() > *limit) {
      fail("input \"{}\" has {} positions, but the model has {}", model.inputs()[i].name,
           tensors[i]->shape.back(), *limit);
    }
  }
}

}  // namespace

bool TensorPlan::bind(InputTensors tensors, std::vector<int64_t>& bindings) const {
  bindings.assign(graph.facts.examples().size(), -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] != (tensors[i] == nullptr)) return false;
    if (!inputs[i]) continue;
    const Tensor& tensor = *tensors[i];
    const auto& [shape, contents] = *inputs[i];
    if (tensor.shape.size() != shape.size()) return false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is_constant()) {
        int64_t& binding = bindings[shape[axis].terms()[0].symbols[0] - 1];
        if (binding < 0) binding = tensor.shape[axis];
      }
      if (shape[axis].evaluate(bindings) != tensor.shape[axis]) return false;
    }
    if (contents && (contents->shape != tensor.shape ||
                     !std::ranges::equal(contents->bytes(), tensor.bytes()))) {
      return false;
    }
  }
  return graph.facts.hold(bindings);
}

void TensorPlan::gather_inputs(InputTensors tensors, std::vector<const void*>& data) const {
  data.clear();
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr) continue;
    check_indices(data.size(), tensor->data, tensor->count());
    data.push_back(tensor->data);
  }
}

void check_inputs(const std::vector<Port>& ports, InputTensors tensors) {
  if (tensors.size() != ports.size()) {
    fail("the model has {} inputs, but {} were given", ports.size(), tensors.size());
  }
  std::string missing;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    if (tensors[i] == nullptr) {
      if (!port.has_default) missing += (missing.empty() ? "\"" : ", \"") + port.name + "\"";
      continue;
    }
    const Tensor& tensor = *tensors[i];
    if (tensor.type != port.type) {
      fail("input \"{}\": expected type {}, found {}", port.name, name_of(port.type),
           name_of(tensor.type));
    }
    if (!port.shape) continue;
    if (port.shape->size() != tensor.shape.size()) {
      fail("input \"{}\": expected rank {}, as in {}, found rank {}, shape {}", port.name,
           port.shape->size(), describe(*port.shape), tensor.shape.size(), to_string(tensor.shape));
    }
    const auto fits = [](const DeclaredSize& size, int64_t n) {
      return size.value.value_or(n) == n;
    };
    if (!std::ranges::equal(*port.shape, tensor.shape, fits)) {
      fail("input \"{}\": expected shape {}, found {}", port.name, describe(*port.shape),
           to_string(tensor.shape));
    }
  }
  if (!missing.empty()) fail("missing input {}", missing);
}

std::unique_ptr<TensorPlan> plan_for_tensors(const OnnxModel& model, InputTensors tensors,
                                             bool fusion, InnerValues* inner) {
  try {
    return build(model, tensors, fusion, false, inner);
  } catch (const Error&) {
    fail_if_too_long(model, tensors);
    throw;
  }
}

std::unique_ptr<TensorPlan> plan_for_typical_tensors(const OnnxModel& model, bool fusion) {
  try {
    return build_for_guesses(model, std::nullopt, fusion);
  } catch (const Error& first) {
    // An image model may declare any size, and yet have positions for only one.
    const auto is_image = [](const Port& port) {
      return role_of(port) == Role::other && port.shape && port.shape->size() == 4;
    };
    const bool too_large =
        std::string_view(first.what()).find("over the limit") != std::string::npos;
    if (too_large || std::ranges::none_of(model.inputs(), is_image)) throw;
    const auto deadline = std::chrono::steady_clock::now() + kLongestGuessing;
    for (int64_t side = 2; side <= kMaxGuessedImageSide; side += 2) {
      try {
        return build_for_guesses(model, side, fusion);
      } catch (const Error&) {
        if (std::chrono::steady_clock::now() > deadline) break;
      }
    }
    throw;
  }
}

}  // namespace ingot
