ingot_test(runtime_tests SOURCES *.cpp LINK ingot_runtime)
