// Releases the GIL round a call, and brings back its errors, its messages and any signal.
#include "call.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace ingot_python {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPollInterval = 1ms;
// Taking the GIL from a busy thread costs 5 ms, so signals are looked for less often.
constexpr auto kSignalInterval = 50ms;
constexpr auto kLongestExit = 10s;

nb::handle watched_cancellers;  // a ContextVar that holds a tuple
unsigned long main_thread = 0;
std::atomic<int> calls_under_way = 0;
std::atomic<bool> exiting = false;
thread_local bool handling_signals = false;

// The library logs under a lock and on any thread, where waiting for the GIL could deadlock.
std::mutex message_mutex;
std::vector<std::pair<ingot_log_level, std::string>> messages;

void keep_message(void* /*context*/, ingot_log_level level, ingot_text message) {
  const std::lock_guard lock(message_mutex);
  messages.emplace_back(level, std::string(message.data, message.size));
}

void log_messages() {
  constexpr const char* kMethods[] = {"debug", "info", "warning"};
  decltype(messages) taken;
  {
    const std::lock_guard lock(message_mutex);
    taken.swap(messages);
  }
  for (const auto& [level, text] : taken) {
    nb::module_::import_("logging").attr("getLogger")("ingot").attr(kMethods[level])(to_str(text));
  }
}

void run_signal_handlers() {
  const nb::gil_scoped_acquire held;
  handling_signals = true;
  const bool raised = PyErr_CheckSignals() != 0;
  handling_signals = false;
  if (raised) throw nb::python_error();
}

// One call, which holds the GIL as it begins and ends.
class Call {
 public:
  Call() {
    for (const nb::handle each : watched_cancellers.attr("get")()) {
      cancellers_.push_back(nb::cast<ingot::Canceller&>(each));
    }
    ++calls_under_way;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --calls_under_way; }

  void run(const std::function<void()>& work) {
    const ingot::PollScope poll([this] { return should_cancel(); }, kPollInterval);
    try {
      if (cancelled()) throw ingot::Error("cancelled", INGOT_CANCELLED);
      const nb::gil_scoped_release released;
      work();
    } catch (const ingot::Error&) {
      if (poll.thrown()) std::rethrow_exception(poll.thrown());
      if (!outlives_python()) throw;
      PyErr_SetNone(PyExc_SystemExit);  // which ends a thread in silence
      throw nb::python_error();
    }
  }

 private:
  bool outlives_python() const { return exiting && !on_main_thread_; }

  bool cancelled() const {
    return outlives_python() || std::ranges::any_of(cancellers_, &ingot::Canceller::cancelled);
  }

  bool should_cancel() {
    if (on_main_thread_ && Clock::now() >= next_signal_check_) {
      run_signal_handlers();
      next_signal_check_ = Clock::now() + kSignalInterval;
    }
    return cancelled();
  }

  std::vector<ingot::Canceller> cancellers_;
  bool on_main_thread_ = PyThread_get_thread_ident() == main_thread;
  Clock::time_point next_signal_check_ = Clock::now() + kSignalInterval;
};

// A daemon thread that took the GIL after Python's end would be unwound, and abort the process.
void end_other_threads_calls() {
  exiting = true;
  const nb::gil_scoped_release released;
  for (const auto end = Clock::now() + kLongestExit; calls_under_way > 0 && Clock::now() < end;) {
    std::this_thread::sleep_for(kPollInterval);
  }
}

void start_again_in_child() {
  main_thread = PyThread_get_thread_ident();
  calls_under_way = 0;
  message_mutex.unlock();
}

void raise_error(const std::exception_ptr& thrown, void* errors) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ingot::Error& error) {
    const char* type = error.status() == INGOT_CANCELLED       ? "Cancelled"
                       : error.status() == INGOT_OUT_OF_MEMORY ? "OutOfMemory"
                                                               : "Error";
    PyErr_SetObject(nb::getattr(static_cast<PyObject*>(errors), type).ptr(),
                    to_str(error.what()).ptr());
  }
}

}  // namespace

void run_released(const std::function<void()>& work) {
  // The interrupted call may hold a lock that this one would wait for.
  if (handling_signals)
    throw ingot::Error("a signal handler cannot call Ingot during another call");
  Call().run(work);
  log_messages();
}

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void bind_calls(nb::module_& module) {
  using namespace nb::literals;
  const auto import = [](const char* name) { return nb::module_::import_(name); };
  nb::register_exception_translator(raise_error, import("ingot._errors").release().ptr());
  ingot_set_log_callback(keep_message, nullptr);

  main_thread = nb::cast<unsigned long>(import("threading").attr("main_thread")().attr("ident"));
  pthread_atfork([] { message_mutex.lock(); }, [] { message_mutex.unlock(); },
                 start_again_in_child);
  import("atexit").attr("register")(nb::cpp_function(end_other_threads_calls));

  watched_cancellers =
      import("contextvars").attr("ContextVar")("cancellers", "default"_a = nb::tuple()).release();
  module.attr("watched_cancellers") = watched_cancellers;
  nb::class_<ingot::Canceller>(module, "Canceller")
      .def(nb::init<>())
      .def("cancel", &ingot::Canceller::cancel)
      .def("reset", &ingot::Canceller::reset)
      .def("cancelled", &ingot::Canceller::cancelled);
}

}  // namespace ingot_python
