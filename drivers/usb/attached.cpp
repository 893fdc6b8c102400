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

std::vector<Attached> attached(const fs::path& root) {
    std::vector<Attached> found;
    std::error_code absent;
    for (const fs::path& device : fs::directory_iterator(root / "sys/bus/usb/devices", absent)) {
        if (attribute(device, "idVendor").empty()) continue;
        Attached each{device.filename(),
                      attribute(device, "idVendor") + ":" + attribute(device, "idProduct"),
                      attribute(device, "serial"),
                      std::string(trimmed(attribute(device, "manufacturer") + " " + attribute(device, "product"))),
                      whole_number(attribute(device, "busnum")).value_or(0),
                      whole_number(attribute(device, "devnum")).value_or(0)};
        for (const fs::path& part : fs::directory_iterator(device, absent)) {
            const auto code = hexadecimal(attribute(part, "bInterfaceClass") + attribute(part, "bInterfaceSubClass"));
            if (code) each.classes.push_back(static_cast<int>(*code));
        }
        found.push_back(std::move(each));
    }
    std::ranges::sort(found, {}, &Attached::socket);
    return found;
}

}  // namespace lightbench::drivers::usb
