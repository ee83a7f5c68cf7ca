add_subdirectory(run-model)
