// logits_driver MODEL LEVEL PIECE < ids > logits: runs a text PIECE tokens at a time, and writes
// f32.
#include <iostream>
#include <iterator>

#include "text/passage_reader.h"

int main(int count, char** words) try {
  using namespace ingot;
  if (count != 4) return 2;
  const std::string level = words[2];
  Precision precision = level == "exact" ? Precision::exact : Precision::high;
  if (level == "fast") precision = Precision::fast;
  LanguageModel model(std::make_shared<TextModel>(
      std::make_shared<Model>(words[1], ModelOptions{.backend = {.precision = precision}})));
  const std::vector<int32_t> ids(std::istream_iterator<int32_t>(std::cin), {});
  const Tensor logits = read_logits(model, ids, std::stoi(words[3]));
  std::cout.write(reinterpret_cast<const char*>(logits.data), logits.count() * 4);
  return std::cout.flush() ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
