find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(lightbench_test_support INTERFACE)
target_link_libraries(lightbench_test_support INTERFACE lightbench_common GTest::gmock_main rapidcheck rapidcheck_gtest)

if(LIGHTBENCH_TWIN_ONLY)
  lightbench_shared_headers(test_headers HEADERS <gmock/gmock.h> LIBRARIES GTest::gmock)
else()
  lightbench_shared_headers(test_headers HEADERS <gmock/gmock.h> ${large_libraries} LIBRARIES GTest::gmock OpenCV::core)
endif()
target_compile_options(test_headers PRIVATE -O0)

foreach(folder common sim/twin drivers cameras usb sim/bench calibration daemon fuzz benchmarks)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
