#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/image_file.hpp"
#include "common/limits.hpp"
#include "common/overwrite.hpp"
#include "common/yaml.hpp"
#include "sim/twin/design.hpp"
#include "sim/twin/design_parts.hpp"
#include "sim/twin/element_file.hpp"
#include "sim/twin/slab/slab_file.hpp"

namespace lightbench::twin {
namespace {

const std::vector<std::string> encodings{"intensity", "amplitude", "field"};
const std::vector<std::string> sides{"input", "output"};
constexpr int most_pixels = 16384;
constexpr int most_entries = 200;

Shape read_pixels(const yaml::Node& node) {
    const auto counts = node.items(2);
    return {static_cast<int>(counts[0].integer(1, most_pixels)), static_cast<int>(counts[1].integer(1, most_pixels))};
}

/// Zero where it is left out.
template <class Q>
Q read_amount(const yaml::Node& node, const char* key) {
    const Q amount = node.get(key, Q());
    if (amount < Q()) node[key].fail(fmt::format("the {} is negative", key), "Give zero or more, or leave it out");
    return amount;
}

Illumination read_illumination(const yaml::Node& node) {
    node.allow_keys({"tilt", "curvature", "waist"});
    Illumination beam{.curvature = node.get("curvature", Curvature())};
    if (const auto tilt = node.find("tilt")) {
        const auto parts = tilt->items(2);
        beam.tilt_x = parts[0].as<Angle>();
        beam.tilt_y = parts[1].as<Angle>();
    }
    if (const auto waist = node.find("waist"))
        beam.falloff = Falloff::from_si(std::pow(positive_length(*waist).si(), -2));
    return beam;
}

Image read_phases(const yaml::Node& layer) {
    const yaml::Node node = layer["phase"];
    ImageFile file = read_image_file(node.file());
    Image& phases = only_image(file, node.file());
    if (const auto two_pi = layer.find("two_pi")) {
        const auto level = two_pi->as<double>();
        if (!(level > 0)) two_pi->fail("two_pi is not above zero", "Give the level of a whole wave, such as 256");
        for (float& value : phases.values()) value = static_cast<float>(value * 2 * std::numbers::pi / level);
        return std::move(phases);
    }
    // MATLAB keeps grey levels as doubles.
    const auto [least, most] = std::ranges::minmax(phases.values());
    const bool are_whole = std::ranges::all_of(phases.values(), [](float value) { return value == std::round(value); });
    if (file.integers ? least != 0 || most != 0 : are_whole && most - least > 2 * std::numbers::pi) {
        node.fail(fmt::format("{} holds whole numbers, which look like grey levels rather than radians", node.text()),
                  "Say which level is 2 pi, as in 'two_pi: 256', or write 'two_pi: 6.2831853' for radians");
    }
    return std::move(phases);
}

Layer read_layer(const yaml::Node& node) {
    node.allow_keys({"levels", "phase", "flat", "pitch", "step", "ordered_step", "material", "offset", "geometric",
                     "rotation", "rounding", "facing", "two_pi"});
    const auto phase = node.find("phase");
    const auto levels = node.find("levels");
    const auto flat = node.find("flat");
    if (phase.has_value() + levels.has_value() + flat.has_value() != 1) {
        node.fail("a layer needs one of levels, phase and flat",
                  "Give levels (a PNG), phase (an NPY file in radians) or flat ([rows, columns])");
    }
    if (!phase && node.find("two_pi")) node["two_pi"].fail("only a file of phases has two_pi", "Remove it");
    Layer layer{.pitch = positive_length(node["pitch"]),
                .offset = read_offset(node),
                .rotation = node.get("rotation", Angle())};
    if (levels || (flat && node.find("step"))) {
        layer.step = node["step"].as<Length>();
        if (const auto ordered = node.find("ordered_step")) {
            layer.ordered_step = ordered->as<Length>();
            if (!(layer.step.si() * layer.ordered_step->si() > 0))
                ordered->fail("ordered_step is zero, or has not the sign of step", "Give the step that was asked for");
        }
        layer.material = read_material(node["material"]);
        layer.rounding = read_amount<Length>(node, "rounding");
        if (layer.rounding > layer.pitch)
            node["rounding"].fail("the rounding is wider than a feature", "Give the edges' blur, such as 80 nm");
        if (const auto facing = node.find("facing")) layer.facing = static_cast<Layer::Facing>(facing->choice(sides));
    } else {
        layer.kind = Layer::Kind::phase;
        for (const char* key : {"step", "ordered_step", "material", "rounding", "facing"}) {
            if (const auto unused = node.find(key)) {
                unused->fail(fmt::format("a phase layer has no {}", key), "Remove it, or give levels and a step");
            }
        }
    }
    if (const auto geometric = node.find("geometric")) {
        if (layer.kind != Layer::Kind::phase)
            geometric->fail("an etched layer is not geometric", "Give its phase, which is twice the fins' angle");
        layer.conversion = read_share(geometric->allow_keys({"conversion"})["conversion"]);
    }
    layer.relief = Relief(flat ? Image(read_pixels(*flat)) : levels ? read_image(levels->file()) : read_phases(node));
    return layer;
}

std::variant<Gap, Layer> read_entry(const yaml::Node& node) {
    node.allow_keys({"gap", "medium", "layer", "polarizer", "wave_plate", "aperture", "lens", "mask"});
    if (const auto layer = node.find("layer")) {
        if (node.entries().size() > 1) {
            node.fail("a layer shares its entry with a gap or a medium",
                      "Start each gap and each layer with its own '-'");
        }
        return read_layer(*layer);
    }
    const auto medium = node.find("medium");
    return Gap{node["gap"].as<Length>(), medium ? read_material(*medium) : Material()};
}

/// Flat layers are counted first, since a line of the file can ask for a gigabyte.
void read_stack(const std::vector<yaml::Node>& entries, Design& design) {
    std::uint64_t features = 0;
    const auto count = [&](std::size_t more, const yaml::Node& entry) {
        features += more;
        if (features <= limits::image_values) return;
        entry.fail("the layers have over 536 million features in all", "Use fewer or coarser ones", Cause::too_large);
    };
    const auto flat_of = [](const yaml::Node& entry) {
        const auto layer = entry.find("layer");
        return layer ? layer->find("flat") : std::nullopt;
    };
    for (const auto& entry : entries) {
        if (const auto flat = flat_of(entry)) count(read_pixels(*flat).size(), entry);
    }
    for (const auto& entry : entries) {
        if (const auto plate = read_plate(entry, static_cast<int>(design.stack.size()))) {
            design.plates.push_back(*plate);
            continue;
        }
        if (const auto element = read_element(entry, static_cast<int>(design.stack.size()))) {
            design.elements.push_back(*element);
            count(2 * element->real.values().size(), entry);
            continue;
        }
        const auto* layer = std::get_if<Layer>(&design.stack.emplace_back(read_entry(entry)));
        if (layer != nullptr && !flat_of(entry)) count(layer->relief.values().size(), entry);
    }
}

/// Nothing where it is zero.
template <class Q>
std::string entry_for(std::string_view key, Q value) {
    if (value == Q()) return "";
    if constexpr (std::is_same_v<Q, Length>) return fmt::format(", {}: {}", key, written(value));
    return fmt::format(", {}: {}", key, to_string(value));
}

std::string etch_entries(const Layer& layer) {
    return fmt::format(", step: {}{}, material: {}", written(layer.step, 1_nm),
                       layer.ordered_step ? ", ordered_step: " + written(*layer.ordered_step, 1_nm) : "",
                       layer.material.name());
}

std::string illumination_line(const Illumination& beam) {
    if (beam == Illumination()) return "";
    const Length waist = Length::from_si(beam.falloff > Falloff() ? 1 / std::sqrt(beam.falloff.si()) : 0);
    return fmt::format("\nillumination: {{tilt: [{}, {}]{}{}}}", to_string(beam.tilt_x), to_string(beam.tilt_y),
                       entry_for("curvature", beam.curvature), entry_for("waist", waist));
}

std::string plane_entries(Shape pixels, Length pitch, const Offset& offset) {
    return fmt::format("pixels: [{}, {}], pitch: {}{}", pixels.rows, pixels.columns, written(pitch),
                       offset_entry(offset));
}

/// The file's extension and its bytes.
std::pair<std::string, std::string> encoded(const Layer& layer) {
    const Image& values = layer.relief.values();
    const auto fits_png = [](float level) { return level >= 0 && level <= 65535 && level == std::round(level); };
    if (layer.kind == Layer::Kind::phase || !std::ranges::all_of(values.values(), fits_png)) {
        return {"npy", encode_npy(values.values(), {std::size_t(values.rows()), std::size_t(values.columns())})};
    }
    RawImage levels(values.shape());
    std::ranges::copy(values.values(), levels.data());
    return {"png", encode_png(levels, std::ranges::max(levels.values()) > 255 ? 16 : 8)};
}

}  // namespace

std::vector<std::string> relief_names() { return {"thick", "thin", "slices"}; }

Design load_design(const File& file) {
    const auto root = yaml::Node::parse(file);
    const bool is_slab = root.find("kind") && root["kind"].choice({"free-space", "slab"}) == 1;
    if (!is_slab && root.find("slab")) root["slab"].fail("the design is not of the kind 'slab'", "Write 'kind: slab'");
    // A slab has keys of its own, which `read_slab` checks.
    if (!is_slab) root.allow_keys({"kind", "relief", "illumination", "input", "stack", "output", "regions"});

    Design design;
    if (const auto relief = root.find("relief"))
        design.relief_model = static_cast<ReliefOptics>(relief->choice(relief_names()));
    if (const auto beam = root.find("illumination")) design.illumination = read_illumination(*beam);
    const auto input = root["input"];
    if (!is_slab) input.allow_keys({"pixels", "pitch", "offset", "encodes", "polarization"});
    design.input = {read_pixels(input["pixels"]), positive_length(input["pitch"]), read_offset(input),
                    static_cast<Encoding>(input["encodes"].choice(encodings))};

    const auto entries = root["stack"].items();
    if (entries.size() > most_entries) {
        root["stack"].fail(fmt::format("the stack has {} entries", entries.size()),
                           fmt::format("Use at most {}", most_entries), Cause::too_large);
    }
    read_stack(entries, design);
    bool polarizes = !design.plates.empty();
    for (int index = 0; index < design.layer_count(); ++index) polarizes = polarizes || design.layer(index).conversion;
    if (is_slab && polarizes) root["stack"].fail("a slab has no plates or geometric layers", "Remove them");
    if (is_slab && !design.elements.empty())
        root["stack"].fail("a slab has no apertures, lenses or masks", "Remove them");
    if (polarizes || input.find("polarization")) design.polarization = read_polarization(input["polarization"]);

    const auto output = root["output"];
    if (!is_slab)
        output.allow_keys({"pixels", "pitch", "offset", "rotation", "cover", "blur", "background", "objective"});
    design.output = {read_pixels(output["pixels"]),
                     positive_length(output["pitch"]),
                     read_offset(output),
                     output.get("rotation", Angle()),
                     read_amount<Length>(output, "cover"),
                     read_amount<Length>(output, "blur"),
                     read_amount<Fraction>(output, "background")};
    if (is_slab) design.slab = read_slab(root, design);
    if (const auto objective = output.find("objective")) design.objective = read_microscope(*objective);
    if (const auto regions = root.find("regions")) design.regions = read_regions(*regions, design.output);
    return design;
}

FileSet::Contents design_files(const Design& design, const std::string& stem) {
    FileSet::Contents files;
    const auto& [input, stack, output, slab, polarization, plates, regions, illumination, relief_model, elements,
                 objective] = design;
    const auto waist = [&](Length Slab::* which) {
        return design.slab ? ", waist: " + written(*design.slab.*which) : "";
    };
    std::string text = fmt::format(
        "kind: {}\ninput: {{{}, encodes: {}{}}}\nstack:{}\n",
        slab ? "slab\nslab: " + slab_entry(*slab)
             : fmt::format("free-space{}{}",
                           relief_model == ReliefOptics::thick
                               ? ""
                               : "\nrelief: " + relief_names()[static_cast<int>(relief_model)],
                           illumination_line(illumination)),
        plane_entries(input.pixels, input.pitch, input.offset) + waist(&Slab::input_waist),
        encodings[static_cast<int>(input.encodes)], polarization ? ", polarization: " + text_of(*polarization) : "",
        stack.empty() && plates.empty() && elements.empty() ? " []" : "");
    int written_entries = 0;
    int layers = 0;
    for (const auto& entry : stack) {
        text += element_lines(design, written_entries, stem, files);
        text += plate_lines(design, written_entries++);
        if (const auto* gap = std::get_if<Gap>(&entry)) {
            text += fmt::format("  - {{gap: {}{}}}\n", written(gap->length),
                                gap->medium == Material() ? "" : ", medium: " + gap->medium.name());
            continue;
        }
        const auto& layer = std::get<Layer>(entry);
        auto [extension, bytes] = encoded(layer);
        const auto name = fmt::format("{}-layer{}.{}", stem, ++layers, extension);
        files[name] = std::move(bytes);
        const bool etched = layer.kind == Layer::Kind::levels;
        text += fmt::format(
            "  - layer: {{{}: {}, pitch: {}{}{}{}}}\n", etched ? "levels" : "phase", yaml_quoted(name),
            written(layer.pitch), etched ? etch_entries(layer) : "",
            layer.conversion ? fmt::format(", geometric: {{conversion: {:.10g} %}}", *layer.conversion / 1_percent)
                             : "",
            offset_entry(layer.offset) + entry_for("rotation", layer.rotation) + entry_for("rounding", layer.rounding) +
                (layer.facing ? ", facing: " + sides[static_cast<int>(*layer.facing)] : ""));
    }
    text += element_lines(design, written_entries, stem, files) + plate_lines(design, written_entries);
    text += fmt::format(
        "output: {{{}{}}}\n", plane_entries(output.pixels, output.pitch, output.offset) + waist(&Slab::output_waist),
        entry_for("rotation", output.rotation) + entry_for("cover", output.cover) + entry_for("blur", output.blur) +
            entry_for("background", output.background) + objective_entry(design));
    files[stem + ".yaml"] = text + region_lines(design);
    return files;
}

void save_design(const Design& design, const std::filesystem::path& path) {
    const std::string stem = path.stem();
    auto files = design_files(design, stem);
    auto main_file = files.extract(stem + ".yaml");
    main_file.key() = path.filename();
    files.insert(std::move(main_file));
    write_files(path.parent_path(), files);
}

}  // namespace lightbench::twin
