// The C interface to generators.
#include "text/generator.h"

#include <algorithm>

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_generator {
  explicit ingot_generator(const ingot_model& model)
      : generator(model.text_model()), vocabulary_size(generator.vocabulary_size()) {}

  Generator generator;
  size_t vocabulary_size;
  ingot_profiler profiler{generator.executor()};
};

namespace {

static_assert(static_cast<int>(Finish::not_yet) == INGOT_FINISH_NOT_YET &&
              static_cast<int>(Finish::end_token) == INGOT_FINISH_END_TOKEN &&
              static_cast<int>(Finish::stop_string) == INGOT_FINISH_STOP_STRING &&
              static_cast<int>(Finish::max_tokens) == INGOT_FINISH_MAX_TOKENS &&
              static_cast<int>(Finish::last_position) == INGOT_FINISH_LAST_POSITION);

GenerateOptions generate_options(const ingot_generate_options& given) {
  GenerateOptions options{.max_tokens = given.max_tokens,
                          .sampling = {given.temperature, given.top_k, given.top_p, given.seed},
                          .ignore_eos = given.ignore_eos,
                          .batch_size = given.batch_size,
                          .first_prompt = given.first_prompt};
  for (const ingot_text text : array(given.stop, given.stop_count, "stop")) {
    options.stop.emplace_back(view_of(text));
  }
  return options;
}

template <class Method, class Prompt>
ingot_status generate(Method method, ingot_generator* handle, const Prompt* prompts, size_t count,
                      const ingot_generate_options* options, ingot_generation_callback* callback,
                      void* context) {
  return guarded([&] {
    Generator& generator = required(handle, "generator")->generator;
    required(callback, "callback");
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
  });
}

}  // namespace

ingot_status ingot_generator_create(const ingot_model* model, ingot_generator** generator) {
  return guarded([&] {
    required(generator, "generator");
    *generator = new ingot_generator(*required(model, "model"));
  });
}

void ingot_generator_free(ingot_generator* generator) { delete generator; }

ingot_generate_options ingot_generator_defaults(const ingot_generator* /*generator*/) {
  const GenerateOptions defaults;
  return {.max_tokens = defaults.max_tokens,
          .temperature = defaults.sampling.temperature,
          .top_k = defaults.sampling.top_k,
          .top_p = defaults.sampling.top_p};
}

size_t ingot_generator_vocabulary_size(const ingot_generator* generator) {
  return generator->vocabulary_size;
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
  return guarded([&] {
    required(logits, "logits");
    const auto values = required(generator, "generator")->generator.logits(view_of(ids));
    const auto rows = static_cast<int64_t>(ids.size);
    Tensor tensor = Tensor::zeros(DType::f32, {rows, std::ssize(values) / rows});
    std::ranges::copy(values, tensor.as<float>());
    *logits = give_tensor(std::move(tensor));
  });
}

ingot_profiler* ingot_generator_profiler(ingot_generator* generator) {
  return &generator->profiler;
}
