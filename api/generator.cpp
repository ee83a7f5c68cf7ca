// The C interface to generators.
#include "text/generator.h"

#include <utility>

#include "api/boundary.h"
#include "api/group.h"
#include "api/handles.h"
#include "api/log.h"
#include "engine/split_session.h"
#include "text/scoring.h"

using namespace ingot;

struct ingot_generator {
  ingot_generator(const ingot_model& model, const ingot_group* group)
      : generator(model.text_model(), group_of(group)) {
    for (const std::string& text : config.defaults.stop) default_stop.push_back(lend_text(text));
  }

  Generator generator;
  const GenerationConfig& config = generator.model().config();
  bool warned = false;
  std::vector<ingot_text> default_stop;
  std::vector<TextScore> scores;
  std::vector<ingot_text_score> lent_scores;
  ingot_profiler profiler{generator.model().session().executor()};
};

namespace {

static_assert(static_cast<int>(Finish::not_yet) == INGOT_FINISH_NOT_YET &&
              static_cast<int>(Finish::end_token) == INGOT_FINISH_END_TOKEN &&
              static_cast<int>(Finish::stop_string) == INGOT_FINISH_STOP_STRING &&
              static_cast<int>(Finish::max_tokens) == INGOT_FINISH_MAX_TOKENS &&
              static_cast<int>(Finish::last_position) == INGOT_FINISH_LAST_POSITION &&
              static_cast<int>(Finish::cache_full) == INGOT_FINISH_CACHE_FULL);

GenerateOptions generate_options(const ingot_generate_options& given) {
  GenerateOptions options{.max_tokens = given.max_tokens,
                          .sampling = {given.temperature, given.top_k, given.top_p, given.seed,
                                       given.min_p, given.repetition_penalty},
                          .ignore_eos = given.ignore_eos,
                          .batch_size = given.batch_size,
                          .first_prompt = given.first_prompt,
                          .max_length = given.max_length,
                          .cache_tokens = given.cache_tokens};
  for (const ingot_text text : array(given.stop, given.stop_count, "stop")) {
    options.stop.emplace_back(view_of(text));
  }
  return options;
}

// Runs a call of the C interface, on all ranks or none.
template <class Work>
ingot_status call_of(ingot_generator* handle, const Work& work) {
  return guarded([&] { call_in(required(handle, "generator")->generator.model().group(), work); });
}

void log_cache_shares(LanguageModel& model) {
  Group* group = model.group();
  if (group == nullptr) return;
  const int64_t own = model.session().split()->cache().most_pages();
  std::string shares;
  group->together({}, [&] {
    const std::span all = group->gather(std::as_bytes(std::span(&own, 1)));
    for (const int64_t pages : std::span(reinterpret_cast<int64_t*>(all.data()), group->size())) {
      shares += ' ' + std::to_string(pages);
    }
  });
  logger().info("pages of the cache on each rank:" + shares);
}

template <class Method, class Prompt>
ingot_status generate(Method method, ingot_generator* handle, const Prompt* prompts, size_t count,
                      const ingot_generate_options* options, ingot_generation_callback* callback,
                      void* context) {
  return call_of(handle, [&] {
    Generator& generator = handle->generator;
    required(callback, "callback");
    if (handle->config.warning && !std::exchange(handle->warned, true)) {
      logger().warn(*handle->config.warning);
    }
    bool going = true;
    const auto relay = [&](const GenerationEvent& event) {
      const ingot_generation_event passed{event.prompt, event.token.value_or(-1),
                                          lend_text(event.text),
                                          static_cast<ingot_finish>(event.finish)};
      return going = callback(context, &passed);
    };
    std::vector<decltype(view_of(*prompts))> views;
    (generator.*method)(view_each(prompts, count, "prompts", views),
                        generate_options(options ? *options : ingot_generator_defaults(handle)),
                        std::cref(relay));
    if (!going) throw Cancelled{};
    log_cache_shares(generator.model());
  });
}

template <class Function, class Text>
ingot_status score_each(Function function, ingot_generator* handle, const Text* texts, size_t count,
                        const ingot_score_options* options, const ingot_text_score** scores) {
  return call_of(handle, [&] {
    ingot_generator& self = *handle;
    required(scores, "scores");
    const ingot_score_options given = or_zeros(options);
    std::vector<decltype(view_of(*texts))> views;
    // The texts may be the ids of the last scores, so those stay until these are made.
    self.scores = function(self.generator.model(), view_each(texts, count, "texts", views),
                           {given.add_start_token, given.stride, given.batch_size,
                            given.cache_tokens, given.first_text});
    self.lent_scores.clear();
    for (const TextScore& each : self.scores) {
      self.lent_scores.push_back({{each.ids.data(), each.ids.size()},
                                  each.log_probabilities.data(),
                                  each.log_probability(),
                                  each.perplexity()});
    }
    *scores = self.lent_scores.data();
  });
}

}  // namespace

ingot_status ingot_generator_create(const ingot_model* model, ingot_generator** generator) {
  return ingot_generator_create_split(model, nullptr, generator);
}

ingot_status ingot_generator_create_split(const ingot_model* model, ingot_group* group,
                                          ingot_generator** generator) {
  return guarded([&] {
    required(generator, "generator");
    *generator = new ingot_generator(*required(model, "model"), group);
  });
}

void ingot_generator_free(ingot_generator* generator) { delete generator; }

ingot_generate_options ingot_generator_defaults(const ingot_generator* generator) {
  const GenerateOptions& defaults = generator->config.defaults;
  return {.max_tokens = defaults.max_tokens,
          .temperature = defaults.sampling.temperature,
          .top_k = defaults.sampling.top_k,
          .top_p = defaults.sampling.top_p,
          .stop = generator->default_stop.data(),
          .stop_count = generator->default_stop.size(),
          .min_p = defaults.sampling.min_p,
          .repetition_penalty = defaults.sampling.repetition_penalty,
          .max_length = defaults.max_length};
}

size_t ingot_generator_vocabulary_size(const ingot_generator* generator) {
  return generator->generator.model().vocabulary_size();
}

ingot_status ingot_generator_generate(ingot_generator* generator, const ingot_text* prompts,
                                      size_t count, const ingot_generate_options* options,
                                      ingot_generation_callback* callback, void* context) {
  return generate(&Generator::generate, generator, prompts, count, options, callback, context);
}

ingot_status ingot_generator_generate_tokens(ingot_generator* generator,
                                             const ingot_token_ids* prompts, size_t count,
                                             const ingot_generate_options* options,
                                             ingot_generation_callback* callback, void* context) {
  return generate(&Generator::generate_tokens, generator, prompts, count, options, callback,
                  context);
}

ingot_status ingot_generator_logits(ingot_generator* generator, ingot_token_ids ids,
                                    ingot_tensor** logits) {
  Tensor result;
  const ingot_status status = call_of(generator, [&] {
    required(logits, "logits");
    result = generator->generator.logits(view_of(ids));
  });
  return status != INGOT_OK ? status : guarded([&] { *logits = give_tensor(std::move(result)); });
}

ingot_status ingot_generator_score(ingot_generator* generator, const ingot_text* texts,
                                   size_t count, const ingot_score_options* options,
                                   const ingot_text_score** scores) {
  return score_each(score, generator, texts, count, options, scores);
}

ingot_status ingot_generator_score_tokens(ingot_generator* generator, const ingot_token_ids* texts,
                                          size_t count, const ingot_score_options* options,
                                          const ingot_text_score** scores) {
  return score_each(score_tokens, generator, texts, count, options, scores);
}

ingot_profiler* ingot_generator_profiler(ingot_generator* generator) {
  return &generator->profiler;
}
