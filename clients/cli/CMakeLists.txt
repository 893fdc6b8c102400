lightbench_library(lightbench_client PUBLIC lightbench_common lightbench_proto PRIVATE absl::time nlohmann_json::nlohmann_json)
target_precompile_headers(lightbench_client REUSE_FROM library_headers)
lightbench_program(lightbench lightbench_client lightbench_calibration CLI11::CLI11 OpenSSL::Crypto)
add_dependencies(lightbench lightbenchd)

# The examples lie at the same place beside the programs, whether built or installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lightbench)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/share/lightbench/examples SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION share/lightbench REGEX "/(mnist|__pycache__)$" EXCLUDE)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS LIGHTBENCH_VERSION="${PROJECT_VERSION}")
lightbench_options(main.cpp -O0)
