#include "drivers/transport/usb_ports.hpp"

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/text.hpp"
#include "drivers/usb/attached.hpp"

namespace lightbench::drivers {
namespace {

namespace fs = std::filesystem;
using usb::attribute;

UsbDevice described(const fs::path& device, std::string port) {
    return {attribute(device, "idVendor") + ":" + attribute(device, "idProduct"), attribute(device, "serial"),
            std::string(trimmed(attribute(device, "manufacturer") + " " + attribute(device, "product"))),
            std::move(port)};
}

}  // namespace

std::vector<UsbDevice> usb_devices(const fs::path& root) {
    std::vector<UsbDevice> found;
    std::set<fs::path> with_port;
    std::error_code absent;
    const auto is_usb = [&](const fs::path& device) { return fs::exists(device / "idVendor", absent); };
    for (const auto& terminal : fs::directory_iterator(root / "sys/class/tty", absent)) {
        fs::path device = fs::canonical(terminal.path() / "device", absent);
        while (device.has_relative_path() && !is_usb(device)) device = device.parent_path();
        if (!device.has_relative_path()) continue;
        with_port.insert(device);
        found.push_back(described(device, root / "dev" / terminal.path().filename()));
    }
    for (const auto& device : fs::directory_iterator(root / "sys/bus/usb/devices", absent)) {
        if (is_usb(device) && !with_port.contains(fs::canonical(device, absent)))
            found.push_back(described(device, ""));
    }
    std::ranges::sort(found, {},
                      [](const UsbDevice& device) { return std::tie(device.port, device.id, device.serial); });
    return found;
}

std::string usb_serial_port(const fs::path& root, const std::string& serial) {
    auto devices = usb_devices(root);
    std::erase_if(devices, [&](const UsbDevice& device) { return device.port.empty() || device.serial != serial; });
    if (devices.empty()) {
        throw Error(Cause::link_lost, "no USB serial port has the serial number \"" + serial + "\"",
                    "Check the cable and the instrument's power; 'lightbench discover' lists what is attached");
    }
    if (devices.size() > 1) {
        throw Error(Cause::bad_input,
                    devices[0].port + " and " + devices[1].port + " share the serial number " + serial,
                    "Name the port by its path in /dev/serial/by-path");
    }
    return devices[0].port;
}

}  // namespace lightbench::drivers
