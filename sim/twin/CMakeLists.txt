pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3f)
find_package(TBB REQUIRED)

lightbench_library(lightbench_twin PUBLIC lightbench_common PRIVATE Boost::headers Eigen3::Eigen nlohmann_json::nlohmann_json PkgConfig::fftw TBB::tbb ${CMAKE_DL_LIBS})
set_target_properties(lightbench_twin PROPERTIES POSITION_INDEPENDENT_CODE ON)
lightbench_precompile(lightbench_twin)
target_compile_options(lightbench_twin PRIVATE -fno-math-errno -fcx-limited-range)
# The C library offers its vector sine only under -ffast-math.
lightbench_options(backend/loops.cpp -O3 -ffast-math "$<$<CXX_COMPILER_ID:Clang>:-fveclib=libmvec;-Wno-overriding-option>")
lightbench_options("optics/interpolation.cpp;optics/propagator.cpp;optics/slices.cpp;optics/transmissions.cpp;slab/slab_propagator.cpp;training/relief_model.cpp" -O3)

lightbench_program(lightbench-twin lightbench_twin CLI11::CLI11 nlohmann_json::nlohmann_json)
lightbench_options("main.cpp;program/study_report.cpp" -O0)

# The Python package finds it from the programs, in ../lib/lightbench.
add_library(lightbench_c_twin MODULE program/library/c_library.cpp)
target_link_libraries(lightbench_c_twin PRIVATE lightbench_twin nlohmann_json::nlohmann_json)
target_link_options(lightbench_c_twin PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(lightbench_c_twin PROPERTIES
  PREFIX "" OUTPUT_NAME twin LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lightbench)
add_dependencies(lightbench-twin lightbench_c_twin)
install(TARGETS lightbench_c_twin DESTINATION lib/lightbench)

include(CheckLanguage)
option(LIGHTBENCH_CUDA "Build the CUDA back end where nvcc is found" ON)
if(LIGHTBENCH_CUDA AND NOT LIGHTBENCH_SANITIZE)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
      set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90)
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_library(lightbench_cuda MODULE backend/cuda_backend.cu)
    target_include_directories(lightbench_cuda PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(lightbench_cuda PRIVATE CUDA::cufft)
    set_target_properties(lightbench_cuda PROPERTIES
      CUDA_STANDARD 17 PREFIX "" OUTPUT_NAME cuda INSTALL_RPATH_USE_LINK_PATH ON
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lightbench)
    add_dependencies(lightbench-twin lightbench_cuda)
    install(TARGETS lightbench_cuda DESTINATION lib/lightbench COMPONENT cuda)
  endif()
endif()
