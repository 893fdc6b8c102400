find_package(SQLiteCpp REQUIRED)
pkg_check_modules(blosc REQUIRED IMPORTED_TARGET blosc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(muparser REQUIRED IMPORTED_TARGET muparser>=2.3.3)
pkg_check_modules(hdf5 REQUIRED hdf5)
find_library(hdf5_cpp hdf5_cpp HINTS ${hdf5_LIBRARY_DIRS} REQUIRED)
find_package(TIFF REQUIRED)
find_package(CURL 7.85 REQUIRED)

lightbench_library(lightbench_daemon
  PUBLIC lightbench_common lightbench_drivers lightbench_twin lightbench_calibration lightbench_proto SQLiteCpp nlohmann_json::nlohmann_json
  PRIVATE absl::strings gRPC::grpc++_reflection spdlog::spdlog PkgConfig::blosc PkgConfig::xxhash PkgConfig::muparser Eigen3::Eigen
    OpenCV::core OpenCV::imgproc OpenSSL::Crypto CURL::libcurl TIFF::TIFF ${hdf5_cpp} ${hdf5_LINK_LIBRARIES})
target_precompile_headers(lightbench_daemon REUSE_FROM library_headers)
list(TRANSFORM hdf5_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE hdf5_options)
set_source_files_properties(exchange/nexus.cpp PROPERTIES COMPILE_OPTIONS "${hdf5_options}")
set_source_files_properties(store/store.cpp PROPERTIES COMPILE_DEFINITIONS LIGHTBENCH_VERSION="${PROJECT_VERSION}")

find_file(chart_js chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
set_source_files_properties(console/web_server.cpp PROPERTIES COMPILE_DEFINITIONS LIGHTBENCH_CHART_JS="${chart_js}")
lightbench_options(console/web_server.cpp -O1)
lightbench_options(console/picture.cpp -O3)
# The console's pages lie at the same place beside the programs, whether built or installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lightbench)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/console/web ${PROJECT_BINARY_DIR}/share/lightbench/console SYMBOLIC)
install(DIRECTORY console/web/ DESTINATION share/lightbench/console)

lightbench_program(lightbenchd lightbench_daemon CLI11::CLI11)
# Each point is allocated on one thread and freed on another, which glibc's allocator is slow at. Sanitizers bring their own.
if(NOT LIGHTBENCH_SANITIZE)
  find_library(mimalloc mimalloc REQUIRED)
  # libstdc++ comes first so that its `new` is used, which throws. That of Debian's mimalloc aborts.
  target_link_options(lightbenchd PRIVATE LINKER:--no-as-needed,-lstdc++,${mimalloc},--as-needed)
endif()
