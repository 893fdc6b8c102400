# Libraries' headers are parsed once for all files. A file still includes what it uses.
# CMAKE_DISABLE_PRECOMPILE_HEADERS=ON builds without them.

# CMake would also name the header itself, by a full path that keeps ccache from sharing results between clones.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# Precompiles the standard library, fmt and any further headers for a target.
function(lightbench_precompile target)
  set(standard algorithm array atomic chrono cmath complex condition_variable deque filesystem fstream functional future
    map memory mutex numeric optional random ranges set span sstream string thread variant vector)
  list(TRANSFORM standard REPLACE .+ <\\0>)
  target_precompile_headers(${target} PRIVATE ${standard} <fmt/format.h> ${ARGN})
  # ccache hashes this in place of the precompiled file, which holds the path of the checkout.
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum CONTENT "${standard};${ARGN}")
endfunction()

# A target that only holds precompiled headers, for others to reuse.
function(lightbench_shared_headers target)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${target} PRIVATE fmt::fmt ${_LIBRARIES})
  target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  lightbench_precompile(${target} ${_HEADERS})
endfunction()

# Compiles these files with further options, which the precompiled headers were not made with.
function(lightbench_options sources)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

set(large_libraries <boost/asio/co_spawn.hpp> <boost/asio/io_context.hpp> <boost/asio/steady_timer.hpp>
  <boost/asio/use_awaitable.hpp> <grpcpp/grpcpp.h> <google/protobuf/message.h> <google/protobuf/map_field_inl.h>
  <nlohmann/json.hpp> <opencv2/core.hpp>)
if(NOT LIGHTBENCH_TWIN_ONLY)
  lightbench_shared_headers(library_headers HEADERS ${large_libraries} LIBRARIES OpenCV::core)
endif()
