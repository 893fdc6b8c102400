find_package(SQLiteCpp REQUIRED)
pkg_check_modules(blosc REQUIRED IMPORTED_TARGET blosc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

lightbench_library(lightbench_daemon
  PUBLIC lightbench_common lightbench_drivers lightbench_twin lightbench_calibration lightbench_proto SQLiteCpp nlohmann_json::nlohmann_json
  PRIVATE absl::strings gRPC::grpc++_reflection spdlog::spdlog PkgConfig::blosc PkgConfig::xxhash)
set_source_files_properties(store/store.cpp PROPERTIES COMPILE_DEFINITIONS LIGHTBENCH_VERSION="${PROJECT_VERSION}")
# g++ 12 sees uninitialized members in every std::variant that is moved.
target_compile_options(lightbench_daemon PRIVATE -Wno-maybe-uninitialized -Wno-restrict)

lightbench_program(lightbenchd lightbench_daemon CLI11::CLI11)
