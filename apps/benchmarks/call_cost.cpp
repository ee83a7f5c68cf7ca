// call_cost_cpp MODEL RUNS TEXT...: prints the seconds of each run that embeds the texts from C++.
#include <chrono>
#include <cstdio>

#include <ingot/cpp/embedder.h>

int main(int count, char** words) try {
  using Clock = std::chrono::steady_clock;
  if (count < 4) return EXIT_FAILURE;
  ingot::Embedder embedder(words[1], {.pooling = ingot::Pooling::mean});
  const std::vector<std::string> texts(words + 3, words + count);
  for (int runs = std::stoi(words[2]); runs > 0; --runs) {
    const Clock::time_point start = Clock::now();
    const std::vector<float> vectors = embedder.encode(texts);
    std::printf("%.9f\n", std::chrono::duration<double>(Clock::now() - start).count());
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
