#include "sim/bench/optics/filter_wheel.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::virtual_bench {

FilterWheel::FilterWheel(const yaml::Node& path, const Emulator* axis) : axis_(axis) {
    if (axis == nullptr && !path.find("line_filters")) return;
    if (axis == nullptr) path["line_filters"].fail("nothing carries the filters", "Name a rotary axis as 'wheel'");
    for (const yaml::Node& entry : path["line_filters"].items()) {
        entry.allow_keys({"at", "wavelength", "width"});
        filters_.push_back({entry["at"].as<Angle>(), entry["wavelength"].as<Length>(), entry.get("width", 1_nm)});
        if (filters_.back().width <= 0_nm) entry["width"].fail("the width is not positive", "Give a length");
    }
}

double FilterWheel::transmission(Length wavelength, Length bandwidth) const {
    constexpr Angle aperture = 5_deg;
    const auto filter = std::ranges::find_if(
        filters_, [&](const Filter& each) { return abs(Angle::from_si(axis_->positions()[0]) - each.at) < aperture; });
    if (filter == filters_.end()) return 1;
    const Length scale = filter->width / (2 * std::sqrt(std::numbers::ln2));
    const double middle = (wavelength - filter->wavelength) / scale;
    const double half = std::max(bandwidth / scale / 2, 1e-3);
    return (std::erf(middle + half) - std::erf(middle - half)) / (4 * half * std::numbers::inv_sqrtpi);
}

}  // namespace lightbench::virtual_bench
