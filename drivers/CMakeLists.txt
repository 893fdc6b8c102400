lightbench_library(lightbench_drivers PUBLIC lightbench_common Boost::headers PRIVATE lightbench_proto)
target_precompile_headers(lightbench_drivers REUSE_FROM library_headers)

pkg_check_modules(libusb REQUIRED libusb-1.0)
pkg_check_modules(aravis REQUIRED aravis-0.8)
target_link_libraries(lightbench_drivers PRIVATE ${libusb_LINK_LIBRARIES} ${aravis_LINK_LIBRARIES})
# Only these files see GLib's headers.
lightbench_includes("genicam/aravis.cpp;genicam/camera.cpp;genicam/features.cpp;genicam/stream.cpp" ${aravis_INCLUDE_DIRS})
lightbench_options(ti/image_codec.cpp -O3)
