#include "drivers/checkup/attached.hpp"

#include <algorithm>
#include <set>

#include "drivers/usb/attached.hpp"

namespace lightbench::drivers {
namespace {

namespace fs = std::filesystem;

const std::set<std::string> pm100_ids{"1313:8070", "1313:8072", "1313:8078"};
const std::string dlpc900_id = "0451:c900";

std::optional<Discovered> recognised(const usb::Attached& device) {
    const Identity identity{device.name, device.serial};
    if (pm100_ids.contains(device.id)) return Discovered{"", "thorlabs-pm100", "meter", identity};
    // These boards all have the same serial number.
    if (device.id == dlpc900_id)
        return Discovered{"hid:" + device.id + ":" + device.socket, "ti-dlpc900", "dmd", {device.name}};
    if (device.has(usb::vision_class))
        return Discovered{"", "genicam", "camera", identity, "pitch: CHOOSE", "pitch is the sensor's, as in 3.45 um"};
    if (!device.has(usb::usbtmc_class)) return std::nullopt;
    const std::string port = "usbtmc:" + (device.serial.empty() ? device.socket : device.serial);
    return Discovered{port, "scpi", "instrument", {device.name}, "", "declare its parameters"};
}

}  // namespace

std::vector<Discovered> attached_instruments(const fs::path& root) {
    std::vector<Discovered> found;
    for (const usb::Attached& device : usb::attached(root)) {
        if (const auto known = recognised(device)) found.push_back(*known);
    }
    // Most of these are webcams, codecs or metadata, and only opening one would tell.
    std::error_code absent;
    const fs::directory_iterator nodes(root / "sys/class/video4linux", absent);
    for (const fs::path& node : std::set<fs::path>(begin(nodes), end(nodes))) {
        const bool is_video = node.filename().string().starts_with("video");
        found.push_back({.port = "/dev" / node.filename(),
                         .identity = {usb::attribute(node, "name")},
                         .note = is_video ? "if it is a raw camera, use the driver v4l2"
                                          : "if it is a camera's sensor, give it as that camera's 'sensor'"});
    }
    return found;
}

}  // namespace lightbench::drivers
