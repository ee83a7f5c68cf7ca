# The programs that call_cost.py times.
foreach(language c cpp)
  add_executable(call_cost_${language} call_cost.${language})
  target_link_libraries(call_cost_${language} PRIVATE ingot::ingot)
endforeach()
