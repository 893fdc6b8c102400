#include "sim/bench/optics/hidden.hpp"

#include <fmt/format.h>

#include <cmath>

#include "sim/bench/optics/hidden_reader.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr std::array<ColourResponse, 4> usual_colours{{{615_nm, 95_nm, 58_percent, 2.5_percent},
                                                       {533_nm, 105_nm, 68_percent, 3_percent},
                                                       {535_nm, 105_nm, 67_percent, 3_percent},
                                                       {458_nm, 85_nm, 60_percent, 2_percent}}};

void read_colours(const yaml::Node& node, std::array<ColourResponse, 4>& colours) {
    const std::vector<std::string> names{"R", "G1", "G2", "B"};
    node.allow_keys(names);
    for (std::size_t index = 0; index < names.size(); ++index) {
        const auto given = node.find(names[index]);
        if (!given) continue;
        given->allow_keys({"peak", "width", "height", "floor"});
        ColourResponse& colour = colours.at(index);
        colour = {given->get("peak", colour.peak), given->get("width", colour.width),
                  given->get("height", colour.height), given->get("floor", colour.floor)};
        if (colour.width <= 0_nm || colour.height < 0_percent || colour.floor < 0_percent) {
            given->fail("this response is not physical", "Give a positive width, height and floor");
        }
    }
}

/// The terms of the fit, each by its name without the mounting.
std::map<std::string, twin::ErrorTerm> terms_of(const twin::Design& design) {
    constexpr std::string_view mounting = "forward.";
    std::map<std::string, twin::ErrorTerm> terms;
    for (const twin::ErrorTerm& term : twin::error_terms(design, twin::Mounting::forward))
        terms.emplace(term.name.substr(term.name.starts_with(mounting) ? mounting.size() : 0), term);
    return terms;
}

twin::Errors read_terms(const yaml::Node& hidden, const HiddenReader& reader, const twin::Design& design) {
    twin::Errors errors;
    for (const auto& [name, term] : terms_of(design)) {
        const auto node = hidden.find(name);
        if (!node) continue;
        const auto amount = twin::about(term.kind).amount;
        const double value = errors[term.name] = reader.si(*node, name, term.dimension(), amount != nullptr ? 0 : -1);
        if (amount != nullptr && amount(design) + value < 0)
            node->fail("the " + term.parameter().label() + " would be negative", "Give zero or more");
    }
    return errors;
}

}  // namespace

double ColourResponse::at(Length wavelength) const {
    return floor.si() + height.si() * std::exp2(-4 * std::pow((wavelength - peak) / width, 2));
}

double HiddenErrors::drift_after(Duration time) const {
    constexpr Duration period = 600_s;
    return 1 + drift.si() * std::sin((360_deg).si() * (time / period));
}

HiddenErrors read_hidden_errors(const std::optional<yaml::Node>& hidden, const twin::Design& design,
                                std::uint64_t seed) {
    HiddenErrors errors;
    errors.layer_offsets.resize(design.layer_count());
    errors.gaps.resize(design.gap_count());
    errors.colours = usual_colours;
    if (!hidden) return errors;
    std::vector<std::string> keys(
        {"layer_offsets",      "gaps",           "etch",           "turned_offset", "turned_focus",
         "polarizer_zero",     "polarizer_leak", "tuning",         "side_lobes",    "drift",
         "illumination_slope", "object_offset",  "stage_skew",     "sensor_offset", "sensor_rotation",
         "sensor_mirrored",    "dark_level",     "clip_level",     "pixel_gains",   "hot_pixels",
         "frame_lag",          "colours",        "wafer_rotation", "wafer_tilt",    "conversion",
         "retardance",         "seating",        "stages_opposed"});
    for (const auto& [name, term] : terms_of(design)) keys.push_back(name);
    hidden->allow_keys(keys);
    const HiddenReader reader(*hidden, seed, errors.stated);
    errors.terms = read_terms(*hidden, reader, design);
    if (const auto layers = hidden->find("layer_offsets")) {
        const auto items = layers->items(errors.layer_offsets.size());
        for (std::size_t index = 0; index < items.size(); ++index) {
            errors.layer_offsets[index] = reader.offset(items[index], fmt::format("layer_offsets.{}", index));
        }
    }
    if (const auto gaps = hidden->find("gaps")) {
        const auto items = gaps->items(errors.gaps.size());
        for (std::size_t index = 0; index < items.size(); ++index) {
            errors.gaps[index] = reader.value<Length>(items[index], fmt::format("gaps.{}", index));
        }
    }
    reader.read_share("etch", errors.etch, -100_percent, 100_percent);
    reader.read_share("conversion", errors.conversion, -100_percent, 100_percent);
    reader.read("retardance", errors.retardance);
    if (const auto seating = hidden->find("seating")) {
        for (const auto& [task, node] : seating->entries()) {
            const auto parts = node.items(3);
            for (std::size_t axis = 0; axis < parts.size(); ++axis)
                errors.seating[task][axis] =
                    reader.value<Length>(parts[axis], fmt::format("seating.{}.{}", task, "xyz"[axis]));
        }
    }
    errors.stages_opposed = hidden->get("stages_opposed", false);
    reader.read("turned_offset", errors.turned_offset);
    reader.read("turned_focus", errors.turned_focus);
    reader.read("wafer_rotation", errors.wafer_rotation);
    reader.read("wafer_tilt", errors.wafer_tilt);
    reader.read("polarizer_zero", errors.polarizer_zero);
    reader.read_share("polarizer_leak", errors.polarizer_leak, 0_percent, 100_percent);
    reader.read("tuning", errors.tuning);
    reader.read_share("side_lobes", errors.side_lobes, 0_percent, 100_percent);
    reader.read_share("drift", errors.drift, -100_percent, 100_percent);
    reader.read_share("illumination_slope", errors.illumination_slope, -100_percent, 100_percent);
    reader.read("object_offset", errors.object_offset);
    reader.read("stage_skew", errors.stage_skew);
    reader.read("sensor_offset", errors.sensor_offset);
    reader.read("sensor_rotation", errors.sensor_rotation);
    reader.read_share("pixel_gains", errors.pixel_gains, 0_percent, 20_percent);
    errors.sensor_mirrored = hidden->get("sensor_mirrored", false);
    errors.dark_level = reader.count("dark_level", 65535).value_or(errors.dark_level);
    errors.clip_level = reader.count("clip_level", 65535);
    errors.hot_pixels = reader.count("hot_pixels", 100000).value_or(0);
    errors.frame_lag = reader.count("frame_lag", 16).value_or(0);
    if (const auto colours = hidden->find("colours")) read_colours(*colours, errors.colours);
    return errors;
}

}  // namespace lightbench::virtual_bench
