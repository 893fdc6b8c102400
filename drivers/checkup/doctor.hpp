#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

struct Finding {
    enum class Outcome { passed, warning, failed };

    std::string device;
    std::string check;
    Outcome outcome = Outcome::passed;
    std::string detail;
    std::string remedy;
};

struct Patient {
    std::string name;
    Device* device;
};

/// Connects each device, and checks its permissions, link, identity, interlock and homing. With `exercise` it also runs
/// the harmless part of the drivers' contract. Nothing moves and no light comes on, but exercising turns light off.
Task<std::vector<Finding>> diagnose(std::vector<Patient> patients, bool exercise);

}  // namespace lightbench::drivers
