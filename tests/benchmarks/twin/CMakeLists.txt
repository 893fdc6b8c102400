foreach(program twin_timings design_timings)
  add_executable(${program} EXCLUDE_FROM_ALL ${program}.cpp)
  target_link_libraries(${program} PRIVATE lightbench_twin)
endforeach()
