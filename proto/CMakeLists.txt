file(GLOB protos CONFIGURE_DEPENDS lightbench/v1/*.proto)
add_library(lightbench_proto STATIC ${protos})
target_link_libraries(lightbench_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(lightbench_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(lightbench_proto PRIVATE -O1 -w)
protobuf_generate(TARGET lightbench_proto LANGUAGE cpp)
protobuf_generate(TARGET lightbench_proto LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
install(FILES ${protos} DESTINATION ${CMAKE_INSTALL_DATADIR}/lightbench/proto/lightbench/v1)
