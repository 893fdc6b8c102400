#include "drivers/transport/usb_ports.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace lightbench::drivers {

namespace fs = std::filesystem;

std::vector<UsbPort> usb_ports(const fs::path& root) {
    std::vector<UsbPort> found;
    std::error_code absent;
    for (const fs::path& terminal : fs::directory_iterator(root / "sys/class/tty", absent)) {
        fs::path folder = fs::canonical(terminal / "device", absent);
        for (; folder.has_relative_path(); folder = folder.parent_path()) {
            const auto device = usb::device_at(folder);
            if (!device) continue;
            found.push_back({root / "dev" / terminal.filename(), *device});
            break;
        }
    }
    std::ranges::sort(found, {}, &UsbPort::path);
    return found;
}

std::string usb_serial_port(const fs::path& root, const std::string& serial) {
    auto ports = usb_ports(root);
    std::erase_if(ports, [&](const UsbPort& port) { return port.device.serial != serial; });
    if (ports.empty()) {
        throw Error(Cause::link_lost, "no USB serial port has the serial number \"" + serial + "\"",
                    "Check the cable and the instrument's power; 'lightbench discover' lists what is attached");
    }
    if (ports.size() > 1) {
        throw Error(Cause::bad_input, ports[0].path + " and " + ports[1].path + " share the serial number " + serial,
                    "Name the port by its path in /dev/serial/by-path");
    }
    return ports[0].path;
}

}  // namespace lightbench::drivers
