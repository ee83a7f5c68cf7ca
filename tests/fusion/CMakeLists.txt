ingot_test(fusion_tests SOURCES *.cpp LINK ingot_fusion)
