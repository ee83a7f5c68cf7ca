ingot_test(cpu_test SOURCES *.cpp LINK ingot_backend_cases ingot_cpu ingot_allocation_count)

# cpu_test itself runs the best instruction set. A cap above the machine's repeats a lower one.
foreach(isa baseline avx2 avx2_vnni avx512)
  add_test(NAME cpu_test_${isa} COMMAND cpu_test)
  set_tests_properties(cpu_test_${isa} PROPERTIES ENVIRONMENT INGOT_MAX_ISA=${isa})
endforeach()
