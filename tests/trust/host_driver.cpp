// A long-lived host of the library. Usage: host_driver SCENARIO JOB MODEL PRECISION THREADS COUNT
// It prints figures as "name value" lines, and exits with 1 if a result is wrong.
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <thread>

#include <ingot/ingot.h>

namespace {

// The allocation that fails, counted on all threads from now. Negative for none.
std::atomic<long> allocations_left = -1;

void* allocate(size_t size, size_t alignment) {
  const bool fails = allocations_left >= 0 && allocations_left.fetch_sub(1) == 0;
  void* memory = nullptr;
  if (fails || posix_memalign(&memory, std::max(alignment, sizeof memory), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  _exit(1);
}

void report(const char* name, long value) { std::printf("%s %ld\n", name, value); }

using Result = std::vector<float>;
// Takes the seed of its input, whose sizes are random. Seed 0 gives the largest.
using Caller = std::function<Result(unsigned seed)>;

constexpr size_t kMostTexts = 3, kMostWords = 12;

std::vector<std::string> texts_of(unsigned seed) {
  constexpr const char* kWords[] = {"the ", "mill ", "river ", "a ", "old ", "and "};
  std::minstd_rand random(seed);
  std::vector<std::string> texts(seed == 0 ? kMostTexts : 1 + random() % kMostTexts);
  for (std::string& text : texts) {
    for (size_t left = seed == 0 ? kMostWords : 1 + random() % kMostWords; left > 0; --left) {
      text += kWords[random() % std::size(kWords)];
    }
  }
  if (seed == 0) texts.emplace_back("mill");  // at `fast`, a short text packs further weights
  return texts;
}

Result run_tensors(ingot::Session& session, unsigned seed) {
  const std::vector<std::string> texts = texts_of(seed);
  const ingot::Shape shape{std::ssize(texts), std::min<int64_t>(std::ssize(texts[0]), 48)};
  std::vector<int64_t> ids(shape[0] * shape[1]), ones(ids.size(), 1);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int64_t>((seed + 7 * i) % 200);
  const auto tensor = [&](auto& values) { return ingot::Tensor::borrow(shape, values.data()); };
  const ingot::Tensor& output = session.run_in_order({tensor(ids), tensor(ones), tensor(ones)})[0];
  return {output.data<float>(), output.data<float>() + output.count()};
}

Result generate(ingot::Generator& generator, unsigned seed) {
  const ingot::GenerateOptions options{.max_tokens = 3 - seed % 3, .ignore_eos = true};
  Result tokens(kMostTexts);
  generator.stream(texts_of(seed), options, [&](const ingot::GenerationEvent& event) {
    float& digest = tokens[event.prompt];
    digest = digest * 31 + static_cast<float>(event.token.value_or(0));
    return true;
  });
  return tokens;
}

struct Host {
  ingot::Model load() const { return ingot::Model(path, options); }

  Caller start(const ingot::Model& model) const {
    if (job == "run") {
      return [own = std::make_shared<ingot::Session>(model)](unsigned seed) {
        return run_tensors(*own, seed);
      };
    }
    if (job == "embed") {
      return [own = std::make_shared<ingot::Embedder>(model)](unsigned seed) {
        return own->encode(texts_of(seed));
      };
    }
    return [own = std::make_shared<ingot::Generator>(model)](unsigned seed) {
      return generate(*own, seed);
    };
  }

  std::vector<Result> expected(unsigned seeds) const {
    const Caller caller = start(load());
    std::vector<Result> results(seeds);
    for (unsigned seed = 0; seed < seeds; ++seed) results[seed] = caller(seed);
    return results;
  }

  std::string job, path;
  ingot::ModelOptions options;
  unsigned count;
};

// The shared model is fresh, so the threads also race to make its plans.
void share_between_threads(const Host& host) {
  constexpr unsigned kThreads = 8;
  const std::vector<Result> expected = host.expected(host.count);
  const ingot::Model model = host.load();
  std::barrier ready(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (unsigned first = 0; first < kThreads; ++first) {
    threads[first] = std::jthread([&, first] {
      ready.arrive_and_wait();
      const Caller caller = host.start(model);
      for (unsigned i = 0; i < host.count; ++i) {
        const unsigned seed = (first + i) % host.count;
        require(caller(seed) == expected[seed], "each thread gets the single thread's bits");
      }
    });
  }
  report("calls", kThreads * host.count);
}

void on_both_sides_of_a_fork(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    work();
    _exit(0);
  }
  work();
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0, "the child works");
}

void fork_after_a_load_and_a_run(const Host& host) {
  const ingot::Model model = host.load();
  Caller caller;
  on_both_sides_of_a_fork([&] {
    caller = host.start(model);
    require(caller(0) == host.expected(1)[0], "it runs after a load and a fork");
  });
  const std::vector<Result> expected = host.expected(host.count);
  for (unsigned seed = 0; seed < host.count; ++seed) {
    on_both_sides_of_a_fork([&] {
      require(caller(seed) == expected[seed], "a handle that has run runs after a fork");
      on_both_sides_of_a_fork([&] { require(host.start(model)(0) == expected[0], "a new one"); });
    });
  }
  report("forks", 1 + 3 * host.count);
}

struct Usage {
  Usage() {
    std::ifstream("/proc/self/statm") >> mapped_kib >> resident_kib;
    mapped_kib *= getpagesize() / 1024;
    resident_kib *= getpagesize() / 1024;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) ++mappings;
  }
  static long entries_of(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  long heap_kib = mallinfo().uordblks / 1024;
  long mapped_kib = 0, resident_kib = 0, mappings = 0;
  long descriptors = entries_of("/proc/self/fd"), threads = entries_of("/proc/self/task");
};

// Growth is counted from the end of the first tenth.
void report_growth(unsigned count, const Caller& step) {
  for (unsigned seed = 0; seed < count / 10; ++seed) step(seed);
  const Usage before;
  for (unsigned seed = count / 10; seed < count; ++seed) step(seed);
  const Usage after;
  report("resident_kib", after.resident_kib);
  report("more_heap_kib", after.heap_kib - before.heap_kib);
  report("more_resident_kib", after.resident_kib - before.resident_kib);
  report("more_mapped_kib", after.mapped_kib - before.mapped_kib);
  report("more_mappings", after.mappings - before.mappings);
  report("more_descriptors", after.descriptors - before.descriptors);
  report("more_threads", after.threads - before.threads);
}

// What is missing is made, so after a failure the handles that were made go on.
struct Attempt {
  // Whether it gave a result, which must then be right.
  bool succeeds(const Result& expected) {
    try {
      if (!model) model = host.load();
      if (!caller) caller = host.start(*model);
      require(caller(0) == expected, "a result is right, whatever failed before it");
      return true;
    } catch (const ingot::Error& error) {
      require(error.status() != INGOT_INTERNAL_ERROR, error.what());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the host's own
    }
    return false;
  }

  const Host& host;
  std::optional<ingot::Model> model;
  Caller caller;
};

// Fails one allocation of a load and a first call, at `count` places from the first to the last.
void fail_allocations(const Host& host) {
  constexpr long kPlenty = 1L << 40;
  const Result expected = host.expected(1)[0];
  const auto allocations_in = [&](Attempt& attempt) {
    allocations_left = kPlenty;
    require(attempt.succeeds(expected), "it works when nothing fails");
    return kPlenty - allocations_left.exchange(-1);
  };
  long failures = 0;
  // From nothing, and from a model that has its plans, where the run's own allocations come first.
  Attempt first{host};
  const long cold = allocations_in(first);
  Attempt second{host, first.model};
  const long warm = allocations_in(second);
  for (const long total : {cold, warm}) {
    const long places = std::min<long>(host.count, total);
    for (long place = 0; place < places; ++place) {
      Attempt attempt{host, total == cold ? std::nullopt : first.model};
      // Half are near the ends, where files are read and weights are packed.
      const long spread = total * place / places, edge = std::min(place, total / 2);
      allocations_left = total == warm || place % 2 == 0 ? spread
                         : place % 4 == 1                ? edge
                                                         : total - edge;
      failures += attempt.succeeds(expected) ? 0 : 1;
      allocations_left = -1;
      require(attempt.succeeds(expected), "the handles work after a failed allocation");
    }
  }
  report("allocations", cold);
  report("failures", failures);
}

// Each try has a little more room than the last.
void cap_address_space(const Host& host) {
  constexpr rlim_t kStep = 512 << 10;
  const Result expected = host.expected(1)[0];
  long failures = 0, of_threads = 0;
  for (unsigned step = 0; step < host.count; ++step) {
    on_both_sides_of_a_fork([] {});  // dismisses the team
    Attempt attempt{host};
    rlimit limit{static_cast<rlim_t>(Usage().mapped_kib) * 1024 + step * kStep, RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    const bool failed = !attempt.succeeds(expected);
    limit.rlim_cur = RLIM_INFINITY;
    setrlimit(RLIMIT_AS, &limit);
    failures += failed ? 1 : 0;
    of_threads += failed && std::string(ingot_last_error()).find("threads") != std::string::npos;
    require(attempt.succeeds(expected), "the handles work once there is room");
  }
  report("failures", failures);
  report("failures_to_start_threads", of_threads);
}

void play(const std::string& scenario, const Host& host) {
  if (scenario == "threads") return share_between_threads(host);
  if (scenario == "fork") return fork_after_a_load_and_a_run(host);
  if (scenario == "allocations") return fail_allocations(host);
  if (scenario == "address_space") return cap_address_space(host);
  if (scenario == "calls") return report_growth(host.count, host.start(host.load()));
  require(scenario == "loads", "the scenario is known");
  report_growth(host.count, [&](unsigned seed) { return host.start(host.load())(seed); });
}

}  // namespace

// The other forms call these, in the library too. The standard ones that free call `free`.
// NOLINTBEGIN(misc-new-delete-overloads)
#pragma GCC visibility push(default)
void* operator new(size_t size) { return allocate(size, 0); }
void* operator new(size_t size, std::align_val_t to) {
  return allocate(size, static_cast<size_t>(to));
}
#pragma GCC visibility pop
// NOLINTEND(misc-new-delete-overloads)

int main(int count, char** words) try {
  require(count == 7, "there are six arguments");
  const std::string level = words[4];
  Host host{.job = words[2], .path = words[3], .count = static_cast<unsigned>(std::stoi(words[6]))};
  host.options.threads = std::stoi(words[5]);
  if (level != "high") {
    host.options.precision = level == "fast" ? ingot::Precision::fast : ingot::Precision::exact;
  }
  play(words[1], host);
} catch (const std::exception& error) {
  require(false, error.what());
}
