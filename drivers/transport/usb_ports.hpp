#pragma once

#include "drivers/usb/attached.hpp"

namespace lightbench::drivers {

/// A serial port on USB.
struct UsbPort {
    std::string path;
    usb::Attached device;
};

/// By path. `root` is the folder above sys/ and dev/.
std::vector<UsbPort> usb_ports(const std::filesystem::path& root);

/// The path of the serial port whose USB serial number is `serial`.
std::string usb_serial_port(const std::filesystem::path& root, const std::string& serial);

}  // namespace lightbench::drivers
