ingot_test(text_tests SOURCES *.cpp LINK ingot_text ingot_allocation_count)
