// Describes a model's plans as JSON. docs/library.md lists the fields.
#include "api/inspection.h"

#include <map>

#include <nlohmann/json.hpp>

#include "api/handles.h"
#include "engine/token_inputs.h"
#include "ops/attention.h"
#include "ops/movement.h"
#include "runtime/error.h"

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json shape = port.shape ? Json::array() : Json();
    for (const DeclaredSize& size : port.shape.value_or(std::vector<DeclaredSize>{})) {
      shape.push_back(size.value ? Json(*size.value) : Json(size.name.empty() ? "?" : size.name));
    }
    list.push_back({{"name", port.name}, {"type", name_of(port.type)}, {"shape", shape}});
    if (port.has_default) list.back()["has_default"] = true;
  }
  return list;
}

Json describe(const Attention& attention) {
  return {{"mask", attention.mask_class()},
          {"heads", attention.heads},
          {"kv_heads", attention.kv_heads},
          {"head_size", attention.head_size},
          {"cache", attention.cache_layer ? "paged" : "none"}};
}

// A reshape moves nothing, so its readers are shown as reading its source.
Value source_of(Value node) {
  while (is_reshape(node)) node = node->inputs[0];
  return node;
}

Json describe(const Plan& plan, Value node) {
  Json inputs = Json::array();
  for (const Value input : node->inputs) {
    if (!source_of(input)->is_static) inputs.push_back(source_of(input)->id);
  }
  Json result = {{"id", node->id},
                 {"name", node->name},
                 {"operator", node->op ? node->op->name() : "Input"},
                 {"inputs", inputs},
                 {"type", name_of(node->type)},
                 {"shape", to_string(node->shape, plan.graph.facts.names())}};
  if (!node->op) {
    Json& sizes = result["sizes"] = Json::array();
    for (const Dim& size : node->shape) sizes.push_back(size.to_string(plan.graph.facts.names()));
    return result;
  }
  result["attributes"] = node->op->attributes();
  result["kernel"] = plan.program->kernel_of(node);
  if (const auto* attention = node->as<Attention>()) result["attention"] = describe(*attention);
  return result;
}

Json describe(const Plan& plan) {
  std::map<std::string, int> operators;
  Json nodes = Json::array(), unfused = Json::array(), results = Json::array();
  for (const Value node : plan.graph.nodes()) {
    if (node->is_static || is_reshape(node)) continue;
    if (node->op) ++operators[std::string(node->op->name())];
    nodes.push_back(describe(plan, node));
  }
  for (const Unfused& each : plan.unfused) {
    unfused.push_back({{"node", each.node}, {"operator", each.operation}, {"reason", each.reason}});
  }
  for (const Value output : plan.graph.outputs) {
    results.push_back(source_of(output)->is_static ? Json() : Json(source_of(output)->id));
  }
  return {{"operators", operators}, {"unfused", unfused}, {"nodes", nodes}, {"results", results}};
}

Json describe_text_plan(const TextModel& model) {
  const TokenModel& tokens = *model.tokens();
  TokenJob job{.output = model.find_output("logits").value_or(0), .cached = true};
  // A model without a past that can have no cache is most likely an encoder, which needs none.
  job.cached = has_past(model.model().source()) || !tokens.plan(job)->cache_refusal;
  if (job.cached) job.readout = Readout::rows;
  Json result = {{"output", model.model().outputs().at(job.output).name}};
  std::shared_ptr<const TokenPlan> plan = tokens.plan(job);
  if (plan->cache_refusal) {
    result["cache_refusal"] = *plan->cache_refusal;
    job.cached = false;
    plan = tokens.plan(job);
  }
  result["cached"] = job.cached;
  result.update(describe(*plan));
  return result;
}

}  // namespace

std::string inspect(const ingot_model& handle) {
  const Model& model = *handle.model;
  Json result = {{"file", model.path().string()},
                 {"file_nodes", model.source().node_count()},
                 {"inputs", describe(model.inputs())},
                 {"outputs", describe(model.outputs())}};
  result.update(describe(*model.typical_plan()));
  if (handle.takes_tokens) {
    try {
      result["text"] = describe_text_plan(*handle.text_model());
    } catch (const Error& error) {
      // The model still runs on tensors.
      result["text"] = {{"refusal", error.what()}};
    }
  }
  return result.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot
