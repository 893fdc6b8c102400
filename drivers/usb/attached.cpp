#include "drivers/usb/attached.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "common/text.hpp"
#include "drivers/bytes_codec.hpp"
#include "drivers/text_codec.hpp"

namespace lightbench::drivers::usb {

namespace fs = std::filesystem;

bool Attached::has(int interface_class) const { return std::ranges::count(classes, interface_class) > 0; }

std::string Attached::node() const { return fmt::format("/dev/bus/usb/{:03}/{:03}", bus, address); }

std::string attribute(const fs::path& device, const char* name) {
    std::string line;
    std::ifstream file(device / name);
    std::getline(file, line);
    return text_field(line);
}

std::optional<Attached> device_at(const fs::path& folder) {
    if (attribute(folder, "idVendor").empty()) return std::nullopt;
    Attached device{folder.filename(),
                    attribute(folder, "idVendor") + ":" + attribute(folder, "idProduct"),
                    attribute(folder, "serial"),
                    std::string(trimmed(attribute(folder, "manufacturer") + " " + attribute(folder, "product"))),
                    whole_number(attribute(folder, "busnum")).value_or(0),
                    whole_number(attribute(folder, "devnum")).value_or(0)};
    std::error_code absent;
    for (const fs::path& part : fs::directory_iterator(folder, absent)) {
        const auto code = hexadecimal(attribute(part, "bInterfaceClass") + attribute(part, "bInterfaceSubClass"));
        if (code) device.classes.push_back(static_cast<int>(*code));
    }
    return device;
}

std::vector<Attached> attached(const fs::path& root) {
    std::vector<Attached> found;
    std::error_code absent;
    for (const fs::path& folder : fs::directory_iterator(root / "sys/bus/usb/devices", absent)) {
        if (const auto device = device_at(folder)) found.push_back(*device);
    }
    std::ranges::sort(found, {}, &Attached::socket);
    return found;
}

}  // namespace lightbench::drivers::usb
