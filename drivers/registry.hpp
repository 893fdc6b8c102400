#pragma once

#include <filesystem>
#include <map>

#include "common/yaml.hpp"
#include "drivers/device.hpp"

namespace lightbench::drivers {

/// What the drivers of one bench share.
struct Context {
    Executor executor;
    /// Where the virtual bench has its ports: `virtual:NAME` means NAME in this folder. Empty on a real bench.
    std::filesystem::path virtual_folder;
    /// By port, for devices that share one.
    std::map<std::string, std::weak_ptr<void>> links;
    /// Opens a port even if another process has locked it. For the guardian.
    bool take_over = false;
    /// While it is set, it gets a line of a wire log for all that passes over any port.
    using LineSink = std::function<void(const std::string& line)>;
    std::shared_ptr<LineSink> record_wire = std::make_shared<LineSink>();
    /// Above sys/ and dev/.
    std::filesystem::path system_root = "/";
};

/// A device's entry in a bench file.
struct DeviceEntry {
    std::string name;
    yaml::Node options;

    /// Refuses any key but the driver's own `keys` and those that every device has.
    const yaml::Node& allow_keys(std::vector<std::string> keys) const;
};

struct Driver {
    std::string name;
    std::unique_ptr<Device> (*make)(const DeviceEntry& entry, Context& context);
    /// May be a source or a shutter, so the guardian opens it.
    bool gates_light = false;
};

const std::vector<Driver>& all_drivers();

/// The driver that the entry's `driver` key names.
const Driver& driver_of(const DeviceEntry& entry);

}  // namespace lightbench::drivers
