ingot_test(attention_test SOURCES *.cpp LINK ingot::ingot ingot_allocation_count)

# attention_test itself runs the best instruction set. One test of the split cache is enough.
foreach(isa baseline avx2 avx2_vnni avx512)
  add_test(NAME attention_test_${isa} COMMAND attention_test --gtest_filter=-*ThatIsSplit*)
  set_tests_properties(attention_test_${isa} PROPERTIES ENVIRONMENT INGOT_MAX_ISA=${isa})
endforeach()
