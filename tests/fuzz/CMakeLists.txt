# Compiled with the tests so that it stays whole; scripts/fuzz builds and runs it.
add_library(fuzz_targets OBJECT parsers.cpp)
target_link_libraries(fuzz_targets PRIVATE lightbench_common)
target_compile_options(fuzz_targets PRIVATE -O0)
