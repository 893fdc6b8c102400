find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
lightbench_library(lightbench_common PUBLIC fmt::fmt Threads::Threads PRIVATE yaml-cpp PNG::PNG TIFF::TIFF ZLIB::ZLIB)
