#include "sim/twin/fit/fit.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "common/array_file.hpp"
#include "common/json.hpp"
#include "common/metrics.hpp"
#include "common/overwrite.hpp"
#include "common/table.hpp"
#include "common/text.hpp"
#include "sim/twin/fit/capture_columns.hpp"
#include "sim/twin/fit/fit_files.hpp"
#include "sim/twin/fit/holding_out.hpp"
#include "sim/twin/fit/summary.hpp"
#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {
namespace {

constexpr std::size_t most_captures = 1000;

struct Captures {
    std::vector<Capture> captures;
    std::vector<std::string> names;
    bool says_what_is_held_out = false;
};

File file_in(const Table& table, const File& beside, std::size_t row, const std::string& column) {
    const std::string path(table.text(row, table.column(column)));
    if (path.empty()) throw Error(Cause::bad_input, "the " + column + " is missing", "Name its file");
    return beside.sibling(path, table.place(row));
}

Capture read_capture(const Table& table, const File& file, std::size_t row, const Design& design) {
    Capture capture{.wavelength = table.as<Length>(row, table.column("wavelength"))};
    capture.bandwidth = length_in(table, row, "bandwidth").value_or(Length());
    capture.distance = length_in(table, row, "distance");
    capture.held_out = held_out_in(table, row).value_or(false);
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
    const Table table =
        Table::read(file, {"input", "capture", "wavelength", "bandwidth", "direction", "distance", "held_out"});
    for (const char* name : {"input", "capture", "wavelength", "bandwidth", "direction"}) table.column(name);
    refuse_misspelt_columns(table);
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
        read.says_what_is_held_out = read.says_what_is_held_out || filled_column(table, row, "held_out");
        read.names.emplace_back(table.text(row, table.column("capture")));
    }
    return read;
}

}  // namespace

void run(const FitCommand& command, const Twin& twin) {
    const Design design = recentred(with_relief(load_design(File::read(command.design)), command.relief));
    Captures read = read_captures(File::read(command.captures), design);
    const FitOptions options{.wavelength_error = command.wavelength_error, .free_input = command.free_input};
    const std::filesystem::path folder = std::filesystem::absolute(command.out).parent_path();
    if (!std::filesystem::is_directory(folder))
        throw Error(Cause::not_found, "the folder " + folder.string() + " does not exist", "Make it, or change --out");
    for (const auto& path : fit_paths(design, read.captures, options, command.out)) refuse_overwriting(path);
    if (!read.says_what_is_held_out) hold_out(design, read.captures, options);
    const Fit result = fit(design, read.captures, twin, options);
    fmt::print("{}", command.json ? dumped(fit_json(result, read.captures, read.names)) + "\n"
                                  : fit_text(result, read.captures, read.names));
    if (result.unexplained) {
        throw Error(Cause::calibration, *result.unexplained,
                    "Check the design, the inputs, the wavelengths and the mirroring. Nothing was written");
    }
    const std::string written = write_fit(design, result, read.captures, command.out);
    if (!command.json) fmt::print("{}", written);
}

}  // namespace lightbench::twin
