pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3f)
find_package(TBB REQUIRED)

lightbench_library(lightbench_twin PUBLIC lightbench_common PRIVATE PkgConfig::fftw TBB::tbb ${CMAKE_DL_LIBS})
target_compile_options(lightbench_twin PRIVATE -fno-math-errno $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
# The C library offers its vector sine only under -ffast-math.
set_source_files_properties(backend/loops.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math")
set_source_files_properties(optics/interpolation.cpp PROPERTIES COMPILE_OPTIONS -O3)

lightbench_program(lightbench-twin lightbench_twin CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
