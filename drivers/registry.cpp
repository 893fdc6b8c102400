#include "drivers/registry.hpp"

#include "drivers/ando/ando.hpp"
#include "drivers/crystal_technology/crystal_technology.hpp"
#include "drivers/fianium/fianium.hpp"
#include "drivers/genicam/genicam.hpp"
#include "drivers/ideal/ideal.hpp"
#include "drivers/newport/newport.hpp"
#include "drivers/nkt/nkt.hpp"
#include "drivers/remote/remote.hpp"
#include "drivers/scpi/scpi.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/ti/ti.hpp"
#include "drivers/v4l2/v4l2.hpp"

namespace lightbench::drivers {

const std::vector<Driver>& all_drivers() {
    static const std::vector<Driver> drivers{
        {"ando-aq4321", ando::make_aq4321, true},
        {"crystal-technology-aotf", crystal_technology::make_aotf},
        {"fianium-whitelase", fianium::make_laser, true},
        {"genicam", genicam::make_camera},
        {"ideal-axis", ideal::make_axis},
        {"ideal-camera", ideal::make_camera},
        {"ideal-filter", ideal::make_filter},
        {"ideal-meter", ideal::make_meter},
        {"ideal-projector", ideal::make_projector},
        {"ideal-rotator", ideal::make_rotator},
        {"ideal-shutter", ideal::make_shutter},
        {"ideal-source", ideal::make_source},
        {"ideal-spectrometer", ideal::make_spectrometer},
        {"newport-1830c", newport::make_1830c},
        {"newport-1830r", newport::make_1830r},
        {"nkt-compact", nkt::make_compact, true},
        {"nkt-select", nkt::make_select},
        {"nkt-superk", nkt::make_superk, true},
        {"nkt-varia", nkt::make_varia},
        {"remote-axis", remote::make_device},
        {"remote-camera", remote::make_device},
        {"remote-device", remote::make_device},
        {"remote-filter", remote::make_device},
        {"remote-meter", remote::make_device},
        {"remote-projector", remote::make_device},
        {"remote-shutter", remote::make_device, true},
        {"remote-source", remote::make_device, true},
        {"remote-spectrometer", remote::make_device},
        {"remote-trace", remote::make_device},
        {"scpi", scpi::make_instrument},
        {"scpi-source", scpi::make_source, true},
        {"thorlabs-bpc303", thorlabs::make_bpc303},
        {"thorlabs-bsc203", thorlabs::make_bsc203},
        {"thorlabs-ell14", thorlabs::make_ell14},
        {"thorlabs-k10cr1", thorlabs::make_k10cr1},
        {"thorlabs-kdc101", thorlabs::make_kdc101},
        {"thorlabs-kpz101", thorlabs::make_kpz101},
        {"thorlabs-ksc101", thorlabs::make_ksc101, true},
        {"thorlabs-kst101", thorlabs::make_kst101},
        {"thorlabs-lts", thorlabs::make_lts},
        {"thorlabs-mdt693b", thorlabs::make_mdt693b},
        {"thorlabs-mff101", thorlabs::make_mff101},
        {"thorlabs-pm100", thorlabs::make_pm100},
        {"thorlabs-sc10", thorlabs::make_sc10, true},
        {"ti-dlpc900", ti::make_dlpc900},
        {"v4l2", v4l2::make_camera},
    };
    return drivers;
}

const Driver& driver_of(const DeviceEntry& entry) {
    std::vector<std::string> names;
    for (const Driver& driver : all_drivers()) names.push_back(driver.name);
    return all_drivers()[entry.options["driver"].choice(names)];
}

const yaml::Node& DeviceEntry::allow_keys(std::vector<std::string> keys) const {
    keys.insert(keys.end(), {"driver", "field", "follows", "leeway", "limits", "offset", "settle", "tolerance"});
    return options.allow_keys(keys);
}

}  // namespace lightbench::drivers
