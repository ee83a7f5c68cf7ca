ingot_test(engine_tests SOURCES *.cpp LINK ingot_engine ingot_allocation_count)
