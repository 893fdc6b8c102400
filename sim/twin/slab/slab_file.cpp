#include "sim/twin/slab/slab_file.hpp"

#include <fmt/format.h>

#include "sim/twin/design_parts.hpp"

namespace lightbench::twin {
namespace {

/// Closer than this, the modes of two neighbours overlap by more than 1 %.
constexpr double least_pitch_in_waists = 3;

Length length_from(const yaml::Node& node, Length least, Length most) {
    const auto length = node.as<Length>();
    if (length < least || length > most) {
        node.fail(fmt::format("{} is not from {} to {}", node.text(), to_string(least), to_string(most)),
                  "Check the number and its unit");
    }
    return length;
}

void refuse_height(const yaml::Node& plane, const Offset& offset) {
    if (offset.y != Length()) plane["offset"].fail("a slab has no y", "Write the offset as [x, 0 um]");
}

Length read_waist(const yaml::Node& plane, Shape pixels, Length pitch) {
    const Length waist = length_from(plane["waist"], 100_nm, 1_mm);
    if (pixels.size() > 1 && pitch < least_pitch_in_waists * waist * (1 - 1e-9)) {
        plane["waist"].fail("the modes of neighbours overlap",
                            fmt::format("Keep the pitch at {} waists or more", least_pitch_in_waists));
    }
    return waist;
}

void check_stack(const yaml::Node& stack, const Design& design) {
    const std::string order = "Begin and end with a gap, and put one gap between each two layers";
    if (design.stack.size() % 2 == 0) stack.fail("a slab's gaps and layers do not take turns", order);
    const auto entries = stack.items();
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const yaml::Node& entry = entries[index];
        const auto* layer = std::get_if<Layer>(&design.stack[index]);
        if ((layer != nullptr) != (index % 2 == 1)) entry.fail("a slab's gaps and layers do not take turns", order);
        if (layer == nullptr) {
            entry.allow_keys({"gap"});
            length_from(entry["gap"], 1_um, 1000_mm);
            continue;
        }
        entry["layer"].allow_keys({"phase", "two_pi", "flat", "pitch", "offset"});
        refuse_height(entry["layer"], layer->offset);
        if (layer->relief.shape().rows != 1) {
            entry.fail(fmt::format("a slab's layer is one row, and this has {}", layer->relief.shape().rows),
                       "Give its phases the shape [1, cells]");
        }
    }
}

}  // namespace

Slab read_slab(const yaml::Node& root, const Design& design) {
    root.allow_keys({"kind", "slab", "input", "stack", "output"});
    const yaml::Node node = root["slab"];
    node.allow_keys({"core", "thickness", "cladding", "phases_at", "half_amplitude_at"});
    Slab slab{.core = read_material(node["core"])};
    if (node.find("thickness") || node.find("cladding")) {
        slab.thickness = length_from(node["thickness"], 1_nm, 100_um);
        slab.cladding = read_material(node["cladding"]);
    }
    if (const auto wavelength = node.find("phases_at")) slab.phases_at = length_from(*wavelength, 100_nm, 1_mm);
    if (const auto angle = node.find("half_amplitude_at")) {
        slab.half_amplitude_at = angle->as<Angle>();
        if (*slab.half_amplitude_at < 1_deg || *slab.half_amplitude_at > 90_deg)
            angle->fail(angle->text() + " is not from 1 to 90 degrees", "Leave it out if a row passes all angles");
    }

    const yaml::Node input = root["input"].allow_keys({"pixels", "pitch", "offset", "encodes", "waist"});
    refuse_height(input, design.input.offset);
    slab.input_waist = read_waist(input, design.input.pixels, design.input.pitch);
    check_stack(root["stack"], design);
    const yaml::Node output = root["output"].allow_keys({"pixels", "pitch", "offset", "waist"});
    refuse_height(output, design.output.offset);
    if (design.output.pixels.rows != 1) output["pixels"].fail("a slab's ports stand in one row", "Write [1, ports]");
    slab.output_waist = read_waist(output, design.output.pixels, design.output.pitch);
    return slab;
}

std::string slab_entry(const Slab& slab) {
    std::string text = "core: " + slab.core.name();
    if (slab.thickness)
        text += fmt::format(", thickness: {:.10g} nm, cladding: {}", *slab.thickness / 1_nm, slab.cladding.name());
    if (slab.phases_at) text += fmt::format(", phases_at: {:.10g} nm", *slab.phases_at / 1_nm);
    if (slab.half_amplitude_at)
        text += fmt::format(", half_amplitude_at: {:.10g} deg", *slab.half_amplitude_at / 1_deg);
    return "{" + text + "}";
}

}  // namespace lightbench::twin
