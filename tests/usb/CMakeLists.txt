pkg_check_modules(umockdev REQUIRED umockdev-1.0 gobject-2.0)
# Linked ahead of libc, the preload library does what umockdev-wrapper would.
lightbench_tests(usb_tests umockdev-preload lightbench_drivers lightbench_virtual lightbench_proto
  nlohmann_json::nlohmann_json ${umockdev_LINK_LIBRARIES})
target_sources(usb_tests PRIVATE ../drivers/rig.cpp ../drivers/specimens.cpp)
lightbench_includes(mock_usb.cpp ${umockdev_INCLUDE_DIRS})
