// The C interface to sessions and profilers.
#include "engine/session.h"

#include "api/boundary.h"
#include "api/handles.h"
#include "engine/roofline.h"
#include "runtime/error.h"

using namespace ingot;

struct ingot_session {
  explicit ingot_session(const ingot_model& model) : session(model.model) {}

  Session session;
  ingot_profiler profiler{session.executor()};
  std::vector<const Tensor*> inputs;
};

ingot_status ingot_session_create(const ingot_model* model, ingot_session** session) {
  return guarded([&] {
    required(session, "session");
    *session = new ingot_session(*required(model, "model"));
  });
}

void ingot_session_free(ingot_session* session) { delete session; }

ingot_status ingot_session_run(ingot_session* session, const ingot_tensor* const* inputs,
                               size_t input_count, const ingot_tensor** outputs,
                               size_t output_count) {
  return guarded([&] {
    const Model& model = required(session, "session")->session.executor().model();
    if (input_count != model.inputs().size() || output_count != model.outputs().size()) {
      fail("{}: the model has {} inputs and {} outputs, not {} and {}", model.path().string(),
           model.inputs().size(), model.outputs().size(), input_count, output_count);
    }
    const auto slots = array(outputs, output_count, "outputs");
    session->inputs.clear();
    for (const ingot_tensor* input : array(inputs, input_count, "inputs")) {
      session->inputs.push_back(tensor_of(input));
    }
    const std::vector<Tensor>& results = session->session.run(session->inputs);
    for (size_t i = 0; i < slots.size(); ++i) slots[i] = handle_of(&results[i]);
  });
}

ingot_profiler* ingot_session_profiler(ingot_session* session) { return &session->profiler; }

void ingot_profiler_start(ingot_profiler* profiler) {
  profiler->profile.clear();
  profiler->executor.profile_into(&profiler->profile);
}

ingot_status ingot_profiler_stop(ingot_profiler* profiler, const ingot_node_time** times,
                                 size_t* count) {
  return guarded([&] {
    required(times, "times");
    required(count, "count");
    required(profiler, "profiler")->executor.profile_into(nullptr);
    profiler->times.clear();
    for (const ProfileEntry& entry : profiler->profile) {
      profiler->times.push_back({entry.node.c_str(), entry.operation.c_str(), entry.kernel.c_str(),
                                 entry.start_seconds, entry.seconds});
    }
    *times = profiler->times.data();
    *count = profiler->times.size();
  });
}

ingot_status ingot_profiler_measure_limits(ingot_profiler* profiler,
                                           const ingot_node_limit** limits, size_t* count) {
  return guarded([&] {
    required(limits, "limits");
    required(count, "count");
    required(profiler, "profiler")->limits.clear();
    for (const NodeLimit& each : measure_limits(profiler->executor.model(), profiler->profile)) {
      profiler->limits.push_back(
          {each.operations, each.bytes, each.arithmetic_seconds, each.memory_seconds});
    }
    *limits = profiler->limits.data();
    *count = profiler->limits.size();
  });
}
