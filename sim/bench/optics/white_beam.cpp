#include "sim/bench/optics/white_beam.hpp"

#include <cmath>

#include "sim/bench/optics/supercontinuum.hpp"

namespace lightbench::virtual_bench {
namespace {

/// Between these distances from its place, the sample's mount blocks the beam.
constexpr Length sample_aperture = 200_um;
constexpr Length mount_clear = 2_mm;

Fraction share_in(const yaml::Node& node) {
    const auto share = node.as<Fraction>();
    if (share < 0_percent || share > 100_percent) node.fail("this is out of range", "Give 0 % to 100 %");
    return share;
}

}  // namespace

WhiteBeam::Transmission::Transmission(const yaml::Node& node)
    : level(share_in(node.allow_keys({"transmission", "dips"})["transmission"])) {
    const auto listed = node.find("dips");
    if (!listed) return;
    for (const yaml::Node& dip : listed->one_or_more()) {
        dip.allow_keys({"at", "width", "depth"});
        dips.push_back({dip["at"].as<Length>(), dip["width"].as<Length>(), share_in(dip["depth"])});
        if (dips.back().width <= 0_nm) dip["width"].fail("the width is not positive", "Give it at half depth");
    }
}

double WhiteBeam::Transmission::at(Length wavelength) const {
    double share = level.si();
    for (const Dip& dip : dips) share *= 1 - dip.depth.si() / (1 + std::pow(2 * (wavelength - dip.at) / dip.width, 2));
    return share;
}

WhiteBeam::WhiteBeam(const yaml::Node& beam, const Instruments& instruments)
    : source_(
          &instruments(beam.allow_keys({"source", "shutter", "polarizer", "carriage", "in_beam", "sample"})["source"])),
      in_beam_(beam.get("in_beam", 0_mm)) {
    if (const auto name = beam.find("shutter")) shutter_ = &with_axes(0, *name, instruments);
    if (const auto name = beam.find("polarizer")) polarizer_ = &with_axes(1, *name, instruments);
    if (const auto name = beam.find("carriage")) carriage_ = &with_axes(1, *name, instruments);
    const auto sample = beam.find("sample");
    if (!sample) return;
    axis_ = sample->allow_keys({"axis", "along", "across"}).get("axis", 0_deg);
    along_.emplace((*sample)["along"]);
    across_.emplace((*sample)["across"]);
}

WhiteBeam::State WhiteBeam::look() const {
    State state{source_->output() * (shutter_ != nullptr ? shutter_->output() : 1) * (polarizer_ != nullptr ? 0.5 : 1)};
    const Length aside = carriage_ != nullptr ? abs(Length::from_si(carriage_->positions()[0]) - in_beam_) : 0_mm;
    if (!along_ || aside >= mount_clear) return state;
    if (aside > sample_aperture) return {};
    state.along = polarizer_ != nullptr ? std::pow(std::cos(polarizer_->positions()[0] - axis_.si()), 2) : 0.5;
    return state;
}

double WhiteBeam::intensity(const State& state, Length wavelength) const {
    const double passed = state.along ? std::lerp(across_->at(wavelength), along_->at(wavelength), *state.along) : 1;
    return state.share * supercontinuum(wavelength) * passed;
}

}  // namespace lightbench::virtual_bench
