ingot_test(text_tests SOURCES *_test.cpp LINK ingot_text ingot_allocation_count)

add_executable(logits_driver logits_driver.cpp)
target_link_libraries(logits_driver PRIVATE ingot_text)
