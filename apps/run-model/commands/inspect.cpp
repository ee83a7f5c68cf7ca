// `inspect`: the library's description of a model, as text, JSON or a Graphviz drawing.
#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "arguments.h"
#include "io/console.h"

namespace run_model {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void print_section(std::string_view title, const std::vector<Row>& rows) {
  if (rows.empty()) return;
  print_line("\n{}", title);
  print_table(rows);
}

std::vector<Row> port_rows(const Json& ports) {
  std::vector<Row> rows;
  for (const Json& port : ports) {
    std::string sizes;
    for (const Json& size : port["shape"]) sizes += (sizes.empty() ? "" : ", ") + text_of(size);
    rows.push_back({text_of(port["name"]), text_of(port["type"]),
                    port["shape"].is_null() ? "any shape" : "[" + sizes + "]",
                    port.contains("has_default") ? "optional" : ""});
  }
  return rows;
}

// Equal rows become one, after their count.
std::vector<Row> counted(const std::vector<Row>& rows) {
  std::map<Row, int> counts;
  for (const Row& row : rows) ++counts[row];
  std::vector<Row> result;
  for (const auto& [row, count] : counts) {
    result.push_back({fmt::format("{:4}", count)});
    result.back().insert(result.back().end(), row.begin(), row.end());
  }
  return result;
}

void print_plan(std::string_view purpose, const Json& plan) {
  std::vector<Row> kernels, attentions, unfused;
  for (const Json& node : plan["nodes"]) {
    if (!node.contains("kernel")) continue;
    kernels.push_back({text_of(node["operator"]), text_of(node["kernel"])});
    if (!node.contains("attention")) continue;
    const auto field = [&](const char* key) { return text_of(node["attention"][key]); };
    attentions.push_back({"mask: " + field("mask"),
                          fmt::format("heads: {} of size {}, {} for keys and values",
                                      field("heads"), field("head_size"), field("kv_heads")),
                          "cache: " + field("cache")});
  }
  for (const Json& each : plan["unfused"]) {
    unfused.push_back({text_of(each["operator"]), text_of(each["node"]), text_of(each["reason"])});
  }
  print_section(fmt::format("Operators and kernels {}", purpose), counted(kernels));
  print_section(fmt::format("Attention {}", purpose), counted(attentions));
  print_section(fmt::format("Not fused {}", purpose), unfused);
}

void print_text(const Json& model) {
  print_line("{}: {} nodes", printable(text_of(model["file"])), text_of(model["file_nodes"]));
  print_section("Inputs", port_rows(model["inputs"]));
  print_section("Outputs", port_rows(model["outputs"]));
  print_plan("for tensors", model);
  if (!model.contains("text")) return;
  const Json& text = model["text"];
  if (text.contains("refusal"))
    return print_section("No text commands", {{text_of(text["refusal"])}});
  print_plan("for text", text);
  if (text.contains("cache_refusal")) {
    print_section("No cache of keys and values", {{text_of(text["cache_refusal"])}});
  }
}

// Graphviz reads escapes and HTML entities in a label.
std::string dot_label(const Row& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty() && !line.empty()) label += "\\n";
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += letter;
      if (letter == '&') label += "amp;";
    }
  }
  return fmt::format("label=\"{}\"", label);
}

// `graph` keeps the nodes of two drawings apart.
void print_cluster(const char* graph, const Json& model) {
  print_line("  subgraph cluster_{} {{\n    label=\"{} fusion\";", graph, graph);
  for (const Json& node : model["nodes"]) {
    const std::string id = text_of(node["id"]);
    const Row lines = {text_of(node["operator"]), text_of(node["name"]),
                       text_of(node["type"]) + " " + text_of(node["shape"])};
    print_line("    {}{} [{}{}];", graph, id, dot_label(lines),
               node.contains("kernel") ? "" : ", shape=ellipse");
    auto inputs = node["inputs"].get<std::vector<int>>();
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (const int input : inputs) print_line("    {0}{1} -> {0}{2};", graph, input, id);
  }
  for (size_t i = 0; i < model["outputs"].size(); ++i) {
    print_line("    {}_output{} [{}, shape=ellipse];", graph, i,
               dot_label({"Output", text_of(model["outputs"][i]["name"])}));
    const Json& source = model["results"][i];
    if (!source.is_null()) print_line("    {0}{1} -> {0}_output{2};", graph, text_of(source), i);
  }
  print("  }\n");
}

void print_dot(ModelArguments model, const Json& report) {
  const bool is_fused = std::exchange(model.options.fusion, false);
  const Json unfused = is_fused ? Json::parse(model.load().inspect()) : report;
  print("digraph model {\n  node [shape=box];\n");
  print_cluster("before", unfused);
  if (is_fused) print_cluster("after", report);
  print("}\n");
}

}  // namespace

Status execute(const InspectArguments& arguments) {
  const std::string json = arguments.model.load().inspect();
  if (arguments.json) {
    print_line("{}", json);
  } else if (arguments.dot) {
    print_dot(arguments.model, Json::parse(json));
  } else {
    print_text(Json::parse(json));
  }
  return kDone;
}

}  // namespace run_model
