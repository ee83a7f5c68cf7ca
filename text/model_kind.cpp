// Lowers the graph for one text, and looks at the shape of what comes out.
#include "text/model_kind.h"

#include <algorithm>

#include "engine/token_inputs.h"
#include "ops/indexing.h"
#include "runtime/error.h"
#include "text/sentence_files.h"
#include "text/settings.h"

namespace ingot {
namespace {

std::string advice_for(const ModelHead& head) {
  switch (head.kind) {
    case ModelKind::encoder:
      return "gives hidden states and no logits; use embed";
    case ModelKind::cross_encoder:
      return "scores pairs of texts; use rerank";
    case ModelKind::text_classifier:
      if (head.width == 1) return "gives one score for a text or a pair; use classify or rerank";
      return std::format("gives {} labels' scores for a text; use classify", head.width);
    case ModelKind::token_classifier:
      return std::format("gives {} labels' scores for each token; use classify", head.width);
    case ModelKind::masked_language_model:
      return "predicts masked tokens; use fill-mask, or for embed, export it for feature "
             "extraction";
    case ModelKind::language_model:
      return "predicts the next token; use generate, or for embed, export it for feature "
             "extraction";
    default:
      return "gives outputs that no text command reads; use run";
  }
}

// Logits are about as many as the tokens. Hidden states are as wide as the tokens' embeddings.
bool may_be_states(const TokenPlan& plan, int64_t width) {
  const int64_t tokens = plan.table_rows[TokenPlan::kIds];
  return width >= 2 * tokens || std::ranges::any_of(plan.graph.nodes(), [&](Value node) {
           return node->as<Gather>() != nullptr && node->inputs[0]->shape == Shape{tokens, width} &&
                  node->inputs[0]->is_static;
         });
}

}  // namespace

ModelHead head_of(const TextModel& model) {
  const std::filesystem::path& file = model.model().path();
  const auto logits = model.find_output("logits");
  if (!logits && (model.states_output() || model.find_output("sentence_embedding"))) {
    return {ModelKind::encoder};
  }
  ModelHead head{.output = logits.value_or(0)};
  if (!logits && model.model().outputs().at(0).name.ends_with("logits")) return head;

  const OnnxModel& source = model.model().source();
  const auto plan =
      in_context([&] { return file.string(); },
                 [&] { return plan_for_tokens(source, {head.output}, nullptr, false); });
  const Value output = plan->graph.outputs[0];
  const Dim width = output->rank() == 3 ? output->shape.back() : output->count();
  if (output->rank() > 3 || !width.is_constant() || width == 0) return head;
  head.width = width.constant_term();

  const size_t labels = model.settings("config.json").section("id2label").keys().size();
  // Some models embed a few tokens that they never predict.
  const bool scores_vocabulary =
      labels != head.width && width.constant_term() >= plan->table_rows[TokenPlan::kIds] / 2;
  // A configuration leaves out its labels when they are the usual two.
  const bool scores_labels = logits || labels == head.width || head.width <= 2;
  if (output->rank() == 3 && scores_vocabulary) {
    const bool masked = !has_past(source) && model.mask_token();
    head.kind = masked ? ModelKind::masked_language_model : ModelKind::language_model;
    head.may_be_states = !logits && may_be_states(*plan, width.constant_term());
  } else if (output->rank() == 3) {
    head.kind = scores_labels ? ModelKind::token_classifier : ModelKind::encoder;
  } else if (scores_labels) {
    const bool for_pairs = head.width == 1 && cross_encoder_activation(model);
    head.kind = for_pairs ? ModelKind::cross_encoder : ModelKind::text_classifier;
  }
  return head;
}

void refuse_job(const TextModel& model, const ModelHead& head) {
  fail("{}: the model {}", model.model().path().string(), advice_for(head));
}

}  // namespace ingot
