# lightbench_drivers is linked for its codecs alone.
lightbench_library(lightbench_virtual PUBLIC lightbench_common
  PRIVATE lightbench_twin lightbench_drivers lightbench_proto nlohmann_json::nlohmann_json)
target_precompile_headers(lightbench_virtual REUSE_FROM library_headers)
lightbench_program(lightbench-virtual lightbench_virtual CLI11::CLI11)
lightbench_options(emulators/dlpc900.cpp -O3)
# It touches every pixel of every frame.
lightbench_options(optics/sensor.cpp -O3 -fno-math-errno)
