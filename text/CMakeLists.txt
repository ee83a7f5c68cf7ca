
add_subdirectory(tokenizer)
