/* Prints a language model's continuation of a prompt as it is generated. */
#include <ingot/c_api.h>
#include <stdio.h>
#include <string.h>

enum { kMostTokens = 40 };

/* Returning false stops the generation, here when the output has gone. */
static bool print_piece(void* stream, const ingot_generation_event* event) {
  const size_t written = fwrite(event->text.data, 1, event->text.size, stream);
  return written == event->text.size && fflush(stream) == 0;
}

int main(int count, char** arguments) {
  if (count != 3) {
    fputs("usage: stream-text MODEL PROMPT\n", stderr);
    return 2;
  }
  ingot_model* model = NULL;
  ingot_generator* generator = NULL;
  ingot_status status = ingot_model_load(arguments[1], NULL, &model);
  if (status == INGOT_OK) status = ingot_generator_create(model, &generator);
  if (status == INGOT_OK) {
    const ingot_text prompt = {arguments[2], strlen(arguments[2])};
    ingot_generate_options options = ingot_generator_defaults(generator);
    options.max_tokens = kMostTokens;
    status = ingot_generator_generate(generator, &prompt, 1, &options, print_piece, stdout);
  }
  if (status == INGOT_OK) {
    putchar('\n');
  } else {
    fprintf(stderr, "%s\n", ingot_last_error());
  }
  ingot_generator_free(generator);
  ingot_model_free(model);
  return status == INGOT_OK ? 0 : 2;
}
