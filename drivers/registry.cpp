#include "drivers/registry.hpp"

#include "drivers/ideal/ideal.hpp"
#include "drivers/nkt/nkt.hpp"
#include "drivers/remote/remote.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers {

const std::vector<Driver>& all_drivers() {
    static const std::vector<Driver> drivers{
        {"ideal-axis", ideal::make_axis},
        {"ideal-camera", ideal::make_camera},
        {"ideal-filter", ideal::make_filter},
        {"ideal-meter", ideal::make_meter},
        {"ideal-projector", ideal::make_projector},
        {"ideal-rotator", ideal::make_rotator},
        {"ideal-shutter", ideal::make_shutter},
        {"ideal-source", ideal::make_source},
        {"nkt-select", nkt::make_select},
        {"nkt-superk", nkt::make_superk, true},
        {"remote-axis", remote::make_device},
        {"remote-camera", remote::make_device},
        {"remote-filter", remote::make_device},
        {"remote-meter", remote::make_device},
        {"remote-projector", remote::make_device},
        {"remote-shutter", remote::make_device, true},
        {"remote-source", remote::make_device, true},
        {"thorlabs-bsc203", thorlabs::make_bsc203},
        {"thorlabs-k10cr1", thorlabs::make_k10cr1},
        {"thorlabs-kdc101", thorlabs::make_kdc101},
    };
    return drivers;
}

const Driver& driver_of(const DeviceEntry& entry) {
    std::vector<std::string> names;
    for (const Driver& driver : all_drivers()) names.push_back(driver.name);
    return all_drivers()[entry.options["driver"].choice(names)];
}

const yaml::Node& DeviceEntry::allow_keys(std::vector<std::string> keys) const {
    keys.insert(keys.end(), {"driver", "limits", "settle"});
    return options.allow_keys(keys);
}

}  // namespace lightbench::drivers
