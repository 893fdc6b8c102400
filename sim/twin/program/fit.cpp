#include "sim/twin/fit/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/array_file.hpp"
#include "common/json.hpp"
#include "common/metrics.hpp"
#include "common/overwrite.hpp"
#include "common/table.hpp"
#include "common/text.hpp"
#include "sim/twin/optics/solver.hpp"
#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {
namespace {

constexpr std::size_t most_captures = 1000;
constexpr std::size_t most_images_fitted = 8;

struct Captures {
    std::vector<Capture> captures;
    std::vector<std::string> inputs;
    std::vector<std::string> names;
};

File file_in(const Table& table, const File& beside, std::size_t row, const std::string& column) {
    const std::string path(table.text(row, table.column(column)));
    if (path.empty()) throw Error(Cause::bad_input, "the " + column + " is missing", "Name its file");
    return beside.sibling(path, table.place(row));
}

Capture read_capture(const Table& table, const File& file, std::size_t row, const Design& design) {
    Capture capture{.wavelength = table.as<Length>(row, table.column("wavelength"))};
    const std::size_t band = table.column("bandwidth");
    if (!table.text(row, band).empty() && table.text(row, band) != "0") capture.bandwidth = table.as<Length>(row, band);
    if (capture.wavelength <= Length() || capture.bandwidth < Length() || capture.bandwidth > capture.wavelength) {
        throw Error(Cause::bad_input, "the wavelength or the bandwidth is impossible",
                    "Write them as in '525 nm' and '5 nm'");
    }
    const std::string direction = lowered(table.text(row, table.column("direction")));
    if (direction != "forward" && direction != "backward") {
        throw Error(Cause::bad_input, "'" + direction + "' is not a direction", "Write forward or backward");
    }
    if (design.slab && direction == "backward")
        throw Error(Cause::bad_input, "a slab has no backward direction", "Remove the row");
    capture.mounting = direction == "forward" ? Mounting::forward : Mounting::backward;

    auto inputs = read_inputs(file_in(table, file, row, "input"));
    if (inputs.images.size() != 1) throw Error(Cause::bad_input, "the input is a stack", "Give each row one image");
    capture.amplitude = amplitude_of(design.input, std::move(inputs.images[0]));
    capture.image = read_image(file_in(table, file, row, "capture"));
    if (const Shape wanted = design.output.pixels; capture.image.shape() != wanted) {
        throw Error(Cause::bad_input,
                    fmt::format("the capture has {} x {} pixels, but the design's output has {} x {}",
                                capture.image.rows(), capture.image.columns(), wanted.rows, wanted.columns),
                    "Give the design's output the sensor's pixels and pitch");
    }
    if (!(sum_of(capture.image.values()) > 0) || !pcc(capture.image.values(), capture.image.values())) {
        throw Error(Cause::bad_input, "the capture is blank", "Remove the row");
    }
    return capture;
}

Captures read_captures(const File& file, const Design& design) {
    const Table table = Table::read(file, {"input", "capture", "wavelength", "bandwidth", "direction"});
    for (const char* name : {"input", "capture", "wavelength", "bandwidth", "direction"}) table.column(name);
    if (table.rows() == 0)
        throw Error(Cause::bad_input, "the table has no captures", "Add a row for each", table.header_place());
    if (table.rows() > most_captures)
        throw Error(Cause::too_large, "the table has over 1,000 captures", "A dozen is enough", {file.path()});
    Captures read;
    for (std::size_t row = 0; row < table.rows(); ++row) {
        try {
            read.captures.push_back(read_capture(table, file, row, design));
        } catch (const Error& error) {
            throw error.at(table.place(row));
        }
        read.inputs.emplace_back(table.text(row, table.column("input")));
        read.names.emplace_back(table.text(row, table.column("capture")));
    }
    return read;
}

/// Holds out a whole object and a whole wavelength, as far as enough captures are left in each direction.
void hold_out(Captures& read, std::size_t most_fitted) {
    std::vector<Capture>& captures = read.captures;
    const auto try_holding = [&](auto matches, std::size_t least_left) {
        std::vector<std::size_t> leaving;
        std::multiset<Mounting> left;
        for (std::size_t index = 0; index < captures.size(); ++index) {
            if (captures[index].held_out) continue;
            matches(index) ? leaving.push_back(index) : void(left.insert(captures[index].mounting));
        }
        const auto is_needed = [&](std::size_t index) { return !left.contains(captures[index].mounting); };
        if (left.size() < least_left || std::ranges::any_of(leaving, is_needed)) return;
        for (const std::size_t index : leaving) captures[index].held_out = true;
    };
    std::set<Length> lines;
    for (const Capture& capture : captures) lines.insert(capture.wavelength);
    const Length middle = *std::next(lines.begin(), std::ssize(lines) / 2);
    try_holding([&](std::size_t index) { return read.inputs[index] == read.inputs.back(); }, 3);
    if (lines.size() > 2) try_holding([&](std::size_t index) { return captures[index].wavelength == middle; }, 3);
    for (std::size_t last = captures.size(); last-- > 0;)
        try_holding([&](std::size_t index) { return index == last; }, most_fitted);
}

/// With the first layer as the origin.
Design recentred(Design design) {
    if (design.layer_count() == 0) return design;
    const Offset origin = design.layer(0).offset;
    const auto move = [&](Offset& offset) { offset = {offset.x - origin.x, offset.y - origin.y}; };
    move(design.input.offset);
    move(design.output.offset);
    for (int index = 0; index < design.layer_count(); ++index) move(design.layer(index).offset);
    return design;
}

/// A design for each direction that was captured. The first gets the name `out`.
std::map<Mounting, std::filesystem::path> result_paths(std::span<const Capture> captures, std::filesystem::path out) {
    std::map<Mounting, std::filesystem::path> paths;
    for (const Mounting mounting : {Mounting::forward, Mounting::backward}) {
        if (std::ranges::count(captures, mounting, &Capture::mounting) == 0) continue;
        paths[mounting] = out;
        out.replace_filename(out.stem().string() + "-backward" + out.extension().string());
    }
    return paths;
}

void print_text(const Fit& result, const Captures& read) {
    if (!result.unexplained) {
        fmt::print("Errors from the design, with 95 % intervals:\n");
        for (const auto& [term, value, margin] : result.terms)
            fmt::print("  {:<26}{}\n", term.name, error_text(value, margin, term.dimension()));
        for (const std::string& ambiguity : result.ambiguities) fmt::print("Note: {}.\n", ambiguity);
    }
    fmt::print("PCC with the twin, before and after:\n");
    for (std::size_t index = 0; index < result.scores.size(); ++index) {
        fmt::print("  {:.3f}  {:.3f}  {}  {}\n", result.scores[index].pcc_before, result.scores[index].pcc,
                   read.captures[index].held_out ? "held out" : "fitted  ", read.names[index]);
    }
    if (std::ranges::none_of(read.captures, &Capture::held_out))
        fmt::print("Note: none could be held out. Add captures of another object or wavelength.\n");
}

void print_json(const Fit& result, const Captures& read) {
    nlohmann::ordered_json json{{"explained", !result.unexplained}};
    if (!result.unexplained) {
        for (const auto& [term, value, margin] : result.terms)
            json["errors"][term.name] = {{"value", value}, {"margin", margin}};
        json["ambiguities"] = result.ambiguities;
    }
    for (std::size_t index = 0; index < result.scores.size(); ++index) {
        json["captures"].push_back({{"capture", read.names[index]},
                                    {"held_out", read.captures[index].held_out},
                                    {"pcc_before", result.scores[index].pcc_before},
                                    {"pcc", result.scores[index].pcc}});
    }
    fmt::print("{}\n", dumped(json));
}

}  // namespace

void run(const FitCommand& command, const Twin& twin) {
    const Design design = recentred(load_design(File::read(command.design)));
    Captures read = read_captures(File::read(command.captures), design);
    const std::filesystem::path folder = std::filesystem::absolute(command.out).parent_path();
    if (!std::filesystem::is_directory(folder))
        throw Error(Cause::not_found, "the folder " + folder.string() + " does not exist", "Make it, or change --out");
    const auto results = result_paths(read.captures, command.out);
    for (const auto& [mounting, path] : results) refuse_overwriting(path, {command.design, command.captures});
    hold_out(read, design.slab ? most_captures : most_images_fitted);
    const Fit result = fit(design, read.captures, twin, {.wavelength_error = command.wavelength_error});
    command.json ? print_json(result, read) : print_text(result, read);
    if (result.unexplained) {
        throw Error(Cause::calibration, *result.unexplained,
                    "Check the design, the inputs, the wavelengths and the mirroring. Nothing was written");
    }
    for (const auto& [mounting, path] : results) {
        save_design(with_errors(design, result.errors(), mounting), path);
        if (!command.json) fmt::print("Wrote {}, for {} light.\n", path.string(), name_of(direction_of(mounting)));
    }
}

}  // namespace lightbench::twin
