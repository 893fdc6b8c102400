find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(formats REQUIRED icu-i18n icu-uc libzip matio stb)
pkg_check_modules(hdf5 REQUIRED hdf5)
lightbench_library(lightbench_common PUBLIC fmt::fmt Threads::Threads
  PRIVATE yaml-cpp PNG::PNG TIFF::TIFF ZLIB::ZLIB ${formats_LINK_LIBRARIES} ${hdf5_LINK_LIBRARIES})
# The twin's C library holds it too.
set_target_properties(lightbench_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
lightbench_precompile(lightbench_common)
lightbench_includes(formats/hdf5.cpp ${hdf5_INCLUDE_DIRS})
lightbench_includes(formats/page_axes.cpp ${Boost_INCLUDE_DIRS})
lightbench_options(pixel_packing.cpp -O3)
