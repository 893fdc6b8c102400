#pragma once

#include "tests/drivers/patience.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {

/// A driver, and the emulator that it is tried on.
struct Specimen {
    enum Kind { source = 1, shutter = 2, filter = 4, axis = 8, meter = 16 };

    std::string name;
    int kinds;
    std::string emulator;  ///< Its entry, from the value of `emulate` on.
    std::string driver;    ///< Likewise from the value of `driver`, without the port.
    bool has_checksum = false;

    bool on_gpib() const { return driver.find("gpib") != std::string::npos; }
    std::string virtual_bench(const std::string& time_factor = "0.001") const;
    /// For a bench file.
    std::string entry(Rig& rig, const std::string& more = "") const;

    friend void PrintTo(const Specimen& specimen, std::ostream* stream) { *stream << specimen.name; }
};

/// Those that have a part of any of `kinds`.
std::vector<Specimen> specimens(int kinds = ~0);

/// Sets the device to its `step`th state, and requires that the driver reads back what the emulator truly holds.
void exercise(Rig& rig, const drivers::Parts& parts, int step);

class Contract : public ::testing::TestWithParam<Specimen> {
protected:
    /// A test that loses replies asks for less patience.
    drivers::Parts connect(const std::string& more = "timeout: 2 s") {
        device = &rig.make(GetParam().entry(rig, more));
        rig.run(device->connect());
        return device->parts();
    }

    Rig rig{GetParam().virtual_bench()};
    drivers::Device* device = nullptr;
};

}  // namespace lightbench::testing
