find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(lightbench_test_support INTERFACE)
target_link_libraries(lightbench_test_support INTERFACE lightbench_common GTest::gmock_main rapidcheck rapidcheck_gtest)

foreach(folder common sim/twin drivers cameras usb sim/bench calibration daemon fuzz benchmarks)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
