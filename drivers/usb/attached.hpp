#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lightbench::drivers::usb {

/// Interfaces' classes and subclasses.
inline constexpr int hid_class = 0x0300;
inline constexpr int usbtmc_class = 0xFE03;
inline constexpr int vision_class = 0xEF05;

/// A USB device as the kernel lists it. Nothing is sent to it, and no permission is needed.
struct Attached {
    std::string socket;  ///< Where it is plugged in, as in "1-2.4".
    std::string id;      ///< Vendor and product, as in "0451:c900".
    std::string serial;
    std::string name;
    int bus = 0;
    int address = 0;  ///< Changes whenever it is plugged in.
    std::vector<int> classes;

    bool has(int interface_class) const;
    std::string node() const;
};

/// No value if this folder of sys/ is not that of a USB device.
std::optional<Attached> device_at(const std::filesystem::path& folder);

/// `root` is the folder above sys/.
std::vector<Attached> attached(const std::filesystem::path& root);

/// The first line of a file of the kernel's; empty if there is none.
std::string attribute(const std::filesystem::path& device, const char* name);

}  // namespace lightbench::drivers::usb
