# A project of its own, which needs only gRPC and Lightbench's proto folder.
cmake_minimum_required(VERSION 3.25)
project(read_parameter CXX)

if(NOT TARGET lightbench_proto)
  include(GNUInstallDirs)
  find_package(Protobuf REQUIRED)
  find_package(gRPC CONFIG REQUIRED)
  set(LIGHTBENCH_PROTO ${CMAKE_CURRENT_SOURCE_DIR}/../../proto CACHE PATH "The proto folder of Lightbench's source")
  add_subdirectory(${LIGHTBENCH_PROTO} proto)
endif()

add_executable(read_parameter read_parameter.cpp)
target_link_libraries(read_parameter PRIVATE lightbench_proto)
set_target_properties(read_parameter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
