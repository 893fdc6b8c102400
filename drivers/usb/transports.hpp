#pragma once

#include <filesystem>

#include "drivers/transport/transport.hpp"

// `which` is a serial number or a socket such as "1-2.4", or empty where only one such device is attached.
// `root` is the folder above sys/.
namespace lightbench::drivers::usb {

/// Each line that is written is a message, and each reply ends with a line feed.
std::unique_ptr<Transport> usbtmc_transport(std::filesystem::path root, std::string which);

/// Carries whole reports of 64 bytes, with no report number. `address` is VENDOR:PRODUCT[:which].
std::unique_ptr<Transport> hid_transport(std::filesystem::path root, const std::string& address);

}  // namespace lightbench::drivers::usb
