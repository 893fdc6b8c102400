include(GNUInstallDirs)

# The library of the current folder: every .cpp below it, apart from those of its programs (main.cpp, or program/).
function(lightbench_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(FILTER sources EXCLUDE REGEX "^(main\\.cpp$|program/)")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} ${ARGN})
  # libstdc++ 12's stable_sort calls a function that it deprecates itself.
  target_compile_options(${name} PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Wno-deprecated-declarations>)
endfunction()

add_custom_target(programs)

# The program of the current folder, from main.cpp and program/.
function(lightbench_program name)
  file(GLOB sources CONFIGURE_DEPENDS main.cpp program/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(programs ${name})
  install(TARGETS ${name})
endfunction()

# A GoogleTest program from every .cpp below the current folder.
function(lightbench_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE lightbench_test_support ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

# Lets these files alone see a library's headers. /usr/include is left out, or it would come before the C++ library's own.
function(lightbench_includes sources)
  list(REMOVE_ITEM ARGN /usr/include)
  set_source_files_properties(${sources} PROPERTIES INCLUDE_DIRECTORIES "${ARGN}")
endfunction()
