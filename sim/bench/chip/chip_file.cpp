#include "sim/bench/chip/chip_file.hpp"

#include <fmt/format.h>

#include "sim/bench/optics/hidden_reader.hpp"
#include "sim/twin/study/errors.hpp"

namespace lightbench::virtual_bench {
namespace {

template <class Q>
Q positive(const yaml::Node& map, std::string_view key, Q otherwise) {
    const Q value = map.get(key, otherwise);
    if (!(value > Q())) map[key].fail(fmt::format("{} is not above zero", key), "Give a positive value");
    return value;
}

twin::Offset position_in(const yaml::Node& node) {
    const auto parts = node.items(2);
    return {parts[0].as<Length>(), parts[1].as<Length>()};
}

template <class Plane>
std::vector<Length> centres_of(const Plane& plane) {
    std::vector<Length> centres(plane.pixels.size());
    for (std::size_t index = 0; index < centres.size(); ++index)
        centres[index] = plane.offset.x + plane.pitch * (static_cast<double>(index) - (centres.size() - 1.0) / 2);
    return centres;
}

Structure read_structure(const yaml::Node& node) {
    node.allow_keys({"at", "design"});
    Structure structure{.at = position_in(node["at"]), .couplers = {0_um}, .ports = {0_um}};
    if (const auto file = node.find("design")) {
        structure.design = twin::load_design(file->file());
        if (!structure.design->slab) file->fail("this design is not a slab", "Name one of 'kind: slab'");
        structure.design->input.encodes = twin::Encoding::field;
        structure.couplers = centres_of(structure.design->input);
        structure.ports = centres_of(structure.design->output);
    }
    return structure;
}

/// How far each part of each structure may be from its drawing, either way.
struct Spreads {
    Length thickness;  ///< This one is the error itself, since the chip has one slab.
    Angle cell_phases;
    Fraction coupler_gains;
    Angle coupler_phases;
    Fraction port_gains;
};

void fabricate(Structure& structure, const Spreads& spreads, twin::Draws draws) {
    for (std::size_t index = 0; index < structure.couplers.size(); ++index) {
        const double gain = 1 + spreads.coupler_gains.si() * draws.between(-1, 1);
        const double phase = spreads.coupler_phases.si() * draws.between(-1, 1);
        structure.coupler_gains.emplace_back(std::polar(std::sqrt(gain), phase));
    }
    for (std::size_t index = 0; index < structure.ports.size(); ++index)
        structure.port_gains.push_back(1 + spreads.port_gains.si() * draws.between(-1, 1));
    if (!structure.design) return;
    if (auto& thickness = structure.design->slab->thickness) *thickness += spreads.thickness;
    for (int layer = 0; layer < structure.design->layer_count(); ++layer)
        twin::roughen(structure.design->layer(layer), spreads.cell_phases, draws);
}

void soil_ports(Structure& structure, const yaml::Node& losses) {
    const auto items = losses.items(structure.ports.size());
    for (std::size_t port = 0; port < items.size(); ++port) {
        const auto loss = items[port].as<Fraction>();
        if (loss < 0_percent || loss > 100_percent) items[port].fail("a loss is out of range", "Give 0 to 100 %");
        structure.port_gains[port] *= 1 - loss.si();
    }
}

}  // namespace

ChipFile::ChipFile(const yaml::Node& root, std::uint64_t seed) {
    const yaml::Node chip = root["chip"];
    chip.allow_keys({"laser", "projector", "stage", "fibre", "meter", "brightness", "pulses", "mirror_pitch",
                     "magnification", "coupler_waist", "fibre_spot", "fibre_origin", "structures"});
    brightness = positive(chip, "brightness", 0.02_mW);
    mirror_pitch = positive(chip, "mirror_pitch", 0.5_um);
    magnification = positive(chip, "magnification", 20.0);
    coupler_waist = positive(chip, "coupler_waist", 3_um);
    grating = {1540_nm, 100_nm, 30_percent, 0_percent};
    fibre_spot = positive(chip, "fibre_spot", 4_um);
    fibre_origin = position_in(chip["fibre_origin"]);
    if (const auto node = chip.find("pulses")) {
        node->allow_keys({"shutter", "wavelength", "bandwidth", "brightness"});
        pulses = {(*node)["wavelength"].as<Length>(), (*node)["bandwidth"].as<Length>(),
                  positive(*node, "brightness", brightness)};
    }

    Spreads spreads;
    const auto hidden = root.find("hidden");
    if (hidden) {
        hidden->allow_keys({"chip_offset", "chip_rotation", "fibre_offset", "thickness", "cell_phases", "coupler_gains",
                            "coupler_phases", "coupler_peak", "port_gains", "port_losses", "mirror_leak", "drift",
                            "meter_offset", "meter_noise", "pixel_gains", "hot_pixels"});
        const HiddenReader reader(*hidden, seed, errors.stated);
        Length peak_shift;
        reader.read("chip_offset", chip_offset);
        reader.read("chip_rotation", chip_rotation);
        reader.read("fibre_offset", fibre_offset);
        reader.read("thickness", spreads.thickness);
        reader.read("cell_phases", spreads.cell_phases);
        reader.read_share("coupler_gains", spreads.coupler_gains, 0_percent, 100_percent);
        reader.read("coupler_phases", spreads.coupler_phases);
        reader.read("coupler_peak", peak_shift);
        reader.read_share("port_gains", spreads.port_gains, 0_percent, 100_percent);
        reader.read_share("mirror_leak", mirror_leak, 0_percent, 100_percent);
        reader.read_share("drift", errors.drift, -100_percent, 100_percent);
        reader.read("meter_offset", meter_offset);
        reader.read_share("meter_noise", meter_noise, 0_percent, 100_percent);
        reader.read_share("pixel_gains", errors.pixel_gains, 0_percent, 20_percent);
        errors.hot_pixels = reader.count("hot_pixels", 100000).value_or(0);
        grating.peak += peak_shift;
    }

    const auto losses = hidden ? hidden->find("port_losses") : std::nullopt;
    std::vector<std::string> names;
    for (const auto& [name, entry] : chip["structures"].entries()) {
        names.push_back(name);
        Structure& structure = structures.emplace_back(read_structure(entry));
        fabricate(structure, spreads, twin::Draws(seed, names.size()));
        if (losses && losses->find(name)) soil_ports(structure, (*losses)[name]);
        for (std::size_t port = 0; port < structure.ports.size(); ++port)
            errors.stated[fmt::format("port_gains.{}.{}", name, port)] = structure.port_gains[port];
    }
    if (structures.empty()) chip["structures"].fail("the chip has no structures", "Add one");
    if (losses) losses->allow_keys(names);
}

}  // namespace lightbench::virtual_bench
