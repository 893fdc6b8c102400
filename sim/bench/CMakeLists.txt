# lightbench_drivers is linked for its codecs alone.
lightbench_library(lightbench_virtual PUBLIC lightbench_common
  PRIVATE lightbench_twin lightbench_drivers lightbench_proto nlohmann_json::nlohmann_json)
lightbench_program(lightbench-virtual lightbench_virtual CLI11::CLI11)
set_source_files_properties(emulators/dlpc900.cpp PROPERTIES COMPILE_OPTIONS -O3)
