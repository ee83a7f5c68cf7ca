// Follows modules.json, and gives the device as much of the pooling as it can take.
#include "text/embedding_recipe.h"

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "text/model_kind.h"

namespace ingot {
namespace {

struct PoolingName {
  std::string_view mode, flag;
  Pooling pooling;
};
// In the order in which the flags' vectors are joined.
constexpr std::array<PoolingName, 6> kPoolingNames{{
    {"cls", "cls_token", Pooling::cls},
    {"max", "max_tokens", Pooling::max},
    {"mean", "mean_tokens", Pooling::mean},
    {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens", Pooling::mean_sqrt_length},
    {"weightedmean", "weightedmean_tokens", Pooling::weighted_mean},
    {"lasttoken", "lasttoken", Pooling::last},
}};

// Newer files list the modes, and older ones have a flag for each.
std::vector<Pooling> poolings_of(const Settings& config) {
  std::vector<Pooling> poolings;
  for (const std::string& mode : config.texts("pooling_mode")) {
    const auto* name = std::ranges::find(kPoolingNames, mode, &PoolingName::mode);
    if (name == kPoolingNames.end() || std::ranges::count(poolings, name->pooling) > 0) {
      fail("{}: the pooling mode \"{}\" is unknown or repeated", config.file().string(), mode);
    }
    poolings.push_back(name->pooling);
  }
  if (!poolings.empty()) return poolings;
  for (const PoolingName& name : kPoolingNames) {
    if (config.flag(std::format("pooling_mode_{}", name.flag)).value_or(false)) {
      poolings.push_back(name.pooling);
    }
  }
  return poolings;
}

// Fails, naming the right command, if the model gives logits instead.
size_t states_output(const TextModel& model) {
  if (const auto states = model.states_output()) return *states;
  const ModelHead head = head_of(model);
  const bool gives_logits =
      head.kind != ModelKind::encoder && head.kind != ModelKind::other && !head.may_be_states;
  if (gives_logits || model.model().outputs().at(0).name.ends_with("logits")) {
    refuse_job(model, head);
  }
  return 0;
}

// The device can pool all of a text's tokens in one of the usual ways.
void choose_job(size_t output, bool skips_prompt, EmbeddingRecipe& recipe) {
  using Rows = TextJob::Rows;
  const Pooling pooling = recipe.poolings[0];
  recipe.job = {{output, Readout::rows}, Rows::all};
  if (recipe.poolings.size() > 1 || skips_prompt || pooling == Pooling::mean_sqrt_length ||
      pooling == Pooling::weighted_mean) {
    return;
  }
  recipe.poolings.clear();
  recipe.job.rows = pooling == Pooling::last ? Rows::last : Rows::first;
  if (pooling == Pooling::mean) recipe.job.tokens.readout = Readout::mean;
  if (pooling == Pooling::max) recipe.job.tokens.readout = Readout::max;
}

size_t row_width(const TextModel& model, const TokenJob& job) {
  const auto plan = model.tokens()->plan(job);
  const Value output = plan->graph.outputs[0];
  const Dim width = job.readout == Readout::rows ? output->shape.back() : output->count();
  if (!width.is_constant() || width == 0) {
    fail("{}: the vectors have no fixed size", model.model().path().string());
  }
  return width.constant_term();
}

// With the special tokens before the prompt, and without the one that closes every text.
size_t count_prompt_tokens(const Tokenizer& tokenizer, const EmbeddingRecipe& recipe) {
  const std::vector<int32_t> ids = tokenizer.encode(recipe.prompt, recipe.encoding).ids;
  return ids.size() - (!ids.empty() && tokenizer.is_special(ids.back()));
}

// Gives the width of what the steps make.
size_t add_steps(const SentenceFiles& files, std::span<const SentenceModule> modules,
                 EmbeddingRecipe& recipe) {
  size_t width = recipe.width * std::max<size_t>(recipe.poolings.size(), 1);
  for (const SentenceModule& module : modules) {
    if (module.type == "Dense") {
      recipe.steps.push_back(read_dense(module, width));
    } else if (module.type == "LayerNorm") {
      recipe.steps.push_back(read_layer_norm(module, width));
    } else if (module.type == "Normalize") {
      recipe.steps.emplace_back(normalize);
    } else if (module.type != "Dropout") {
      files.refuse(module, "Dense, LayerNorm, Dropout or Normalize after the pooling");
    }
  }
  return width;
}

// Takes the Pooling off the front of `modules`, and gives the ways to pool.
std::vector<Pooling> take_pooling(const TextModel& model, const SentenceFiles& files,
                                  std::optional<Pooling> chosen,
                                  std::span<const SentenceModule>& modules) {
  std::vector<Pooling> poolings;
  if (!modules.empty()) {
    if (modules[0].type != "Pooling") files.refuse(modules[0], "a Transformer, then a Pooling");
    if (!chosen) poolings = poolings_of(modules[0].config());
    modules = modules.subspan(1);
  }
  if (chosen) poolings = {*chosen};
  if (poolings.empty()) {
    fail(
        "{}: nothing says how this model pools its tokens; choose with --pooling mean, cls, max "
        "or last, or copy sentence-transformers' files beside it",
        model.model().path().string());
  }
  return poolings;
}

bool leaves_out_prompt(const SentenceModule& module) {
  return module.type == "Pooling" && !module.config().flag("include_prompt").value_or(true);
}

}  // namespace

EmbeddingRecipe make_recipe(const TextModel& model, const EmbedOptions& options) {
  if (!options.pooling && !model.origin().failure.empty()) {
    fail("{}; load a local folder with all the files, or go without them by choosing --pooling",
         model.origin().failure);
  }
  const SentenceFiles& files = model.sentence_files();
  EmbeddingRecipe recipe{.prompt = files.prompt(options.prompt, options.prompt_name)};
  std::span<const SentenceModule> modules = files.modules();
  const bool skips_prompt =
      !recipe.prompt.empty() && std::ranges::any_of(modules, leaves_out_prompt);
  const bool normalizes = !modules.empty() && modules.back().type == "Normalize";

  // The graph's own vector has been through every module, so it serves unless one must change.
  const auto finished = model.find_output("sentence_embedding");
  const bool undoes_norm = normalizes && options.normalize == false;
  const bool as_finished = finished && !options.pooling && !skips_prompt && !undoes_norm;
  if (as_finished) {
    recipe.job.tokens = {*finished, Readout::whole};
    modules = {};
  } else {
    const size_t output = states_output(model);
    recipe.poolings = take_pooling(model, files, options.pooling, modules);
    choose_job(output, skips_prompt, recipe);
  }
  recipe.width = row_width(model, recipe.job.tokens);
  recipe.encoding = files.encode_options(model, recipe.job.tokens, options.max_length);
  if (skips_prompt) recipe.prompt_tokens = count_prompt_tokens(model.tokenizer(), recipe);

  // The caller's cut comes before the last normalisation. The files' own comes after it.
  if (options.normalize || options.dimensions > 0 || !files.lists_modules()) {
    recipe.normalize =
        options.normalize.value_or(normalizes || (!files.lists_modules() && !as_finished));
    if (normalizes && !as_finished) modules = modules.first(modules.size() - 1);
  }
  const size_t full = add_steps(files, modules, recipe);
  if (options.dimensions > full) {
    fail("{} dimensions were asked for, but the model gives {}", options.dimensions, full);
  }
  const size_t kept = std::min<size_t>(full, files.kept_dimensions().value_or(full));
  recipe.dimensions = options.dimensions > 0 ? options.dimensions : kept;
  return recipe;
}

}  // namespace ingot
