ingot_library(ingot_backend_cases SOURCES *.cpp LINK ingot_ops)
target_compile_options(ingot_backend_cases PRIVATE -O1)
