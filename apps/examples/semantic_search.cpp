// Prints the lines of a file that are nearest in meaning to a query.
#include <ingot/ingot.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>

namespace {

constexpr size_t kResults = 3;

std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  if (!file.eof()) throw std::runtime_error("cannot read " + path);
  return lines;
}

void search(const char* model, const std::vector<std::string>& lines, std::string_view query) {
  ingot::EmbedOptions options;
  options.normalize = true;  // so that a dot product is a cosine
  ingot::Embedder embedder(model, options);

  // One call for the whole corpus lets the library batch it. An app would keep these rows.
  const std::vector<float> rows = embedder.encode(lines);
  const std::vector<float> wanted = embedder.encode({query});

  std::vector<std::pair<float, size_t>> scores;
  for (size_t i = 0; i < lines.size(); ++i) {
    const float* row = &rows[i * embedder.dimensions()];
    scores.emplace_back(std::inner_product(wanted.begin(), wanted.end(), row, 0.0F), i);
  }
  std::sort(scores.rbegin(), scores.rend());
  scores.resize(std::min(kResults, scores.size()));
  for (const auto& [score, index] : scores) {
    std::cout << std::fixed << std::setprecision(3) << score << '\t' << lines[index] << '\n';
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: semantic-search MODEL FILE QUERY\n";
    return 2;
  }
  try {
    search(arguments[1], read_lines(arguments[2]), arguments[3]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
