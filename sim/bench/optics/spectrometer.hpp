#pragma once

#include "sim/bench/served.hpp"

namespace lightbench::virtual_bench {

/// From the file's `spectrometer`: a row of pixels behind a grating, at the end of a white beam of its own.
std::unique_ptr<Served> make_spectrometer(const yaml::Node& spectrometer, const Wiring& wiring, std::uint64_t seed,
                                          const Instruments& instruments);

}  // namespace lightbench::virtual_bench
