#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lightbench::drivers {

/// As the kernel lists it. Nothing is sent to it.
struct UsbDevice {
    std::string id;  ///< Vendor and product, as in "0403:faf0".
    std::string serial;
    std::string name;
    std::string port;  ///< Empty unless it is a serial port.
};

/// `root` is the folder above sys/ and dev/.
std::vector<UsbDevice> usb_devices(const std::filesystem::path& root);

/// The path of the serial port whose USB serial number is `serial`.
std::string usb_serial_port(const std::filesystem::path& root, const std::string& serial);

}  // namespace lightbench::drivers
