// The C interface to tracers.
#include "engine/tracer.h"

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_tracer {
  ingot_tracer(const ingot_model& given, const std::vector<std::string>& patterns)
      : model(given.model), text(given.text), tracer(given.model, patterns) {}

  template <class Run>
  void lend(const ingot_inner_tensor** tensors, size_t* count, const Run& run) {
    required(tensors, "tensors");
    required(count, "count");
    results = run();
    lent.clear();
    for (const InnerTensor& each : results) {
      lent.push_back({each.name.c_str(), each.node.c_str(), each.operation.c_str(), each.fused_away,
                      handle_of(&each.tensor)});
    }
    *tensors = lent.data();
    *count = lent.size();
  }

  std::shared_ptr<const Model> model;
  std::shared_ptr<LazyTextModel> text;
  Tracer tracer;
  std::vector<InnerTensor> results;
  std::vector<ingot_inner_tensor> lent;
};

ingot_status ingot_tracer_create(const ingot_model* model, const ingot_text* patterns, size_t count,
                                 ingot_tracer** tracer) {
  return guarded([&] {
    required(tracer, "tracer");
    std::vector<std::string> copies;
    for (const ingot_text pattern : array(patterns, count, "patterns")) {
      copies.emplace_back(view_of(pattern));
    }
    *tracer = new ingot_tracer(*required(model, "model"), copies);
  });
}

void ingot_tracer_free(ingot_tracer* tracer) { delete tracer; }

ingot_status ingot_tracer_run(ingot_tracer* tracer, const ingot_tensor* const* inputs,
                              size_t input_count, const ingot_inner_tensor** tensors,
                              size_t* count) {
  return guarded([&] {
    std::vector<const Tensor*> given;
    for (const ingot_tensor* input : array(inputs, input_count, "inputs")) {
      given.push_back(tensor_of(input));
    }
    required(tracer, "tracer")->lend(tensors, count, [&] { return tracer->tracer.run(given); });
  });
}

ingot_status ingot_tracer_run_text(ingot_tracer* tracer, ingot_text text,
                                   const ingot_inner_tensor** tensors, size_t* count) {
  return guarded([&] {
    required(tracer, "tracer")->lend(tensors, count, [&] {
      const TextModel& model = *tracer->text->get();
      const auto limit = static_cast<size_t>(model.max_text_length({}).value_or(0));
      const auto ids = model.tokenizer().encode(view_of(text), {.max_length = limit}).ids;
      return ids.empty() ? std::vector<InnerTensor>() : tracer->tracer.run(*model.tokens(), ids);
    });
  });
}
