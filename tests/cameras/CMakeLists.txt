# Fake cameras for tests/system/test_cameras.py.
add_executable(fake-gige gige_main.cpp ../drivers/fake_gige.cpp)
lightbench_includes(../drivers/fake_gige.cpp ${aravis_INCLUDE_DIRS})
target_link_libraries(fake-gige PRIVATE lightbench_drivers GTest::gmock)

# The daemon's own objects, with a fake in place of drivers::v4l2::kernel().
add_executable(lightbenchd-fake-v4l2 $<TARGET_OBJECTS:lightbenchd> v4l2_kernel.cpp ../drivers/fake_v4l2.cpp)
target_link_libraries(lightbenchd-fake-v4l2 PRIVATE lightbench_daemon GTest::gmock)
target_link_options(lightbenchd-fake-v4l2 PRIVATE LINKER:--wrap=_ZN10lightbench7drivers4v4l26kernelEv)

foreach(program fake-gige lightbenchd-fake-v4l2)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
