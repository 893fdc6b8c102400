#include <fmt/format.h>

#include "common/overwrite.hpp"
#include "sim/twin/program/commands.hpp"
#include "sim/twin/slab/chip_layout.hpp"

namespace lightbench::twin {
namespace {

FileSet::Contents files_for(const ExportCommand& command) {
    const Design design = load_design(File::read(command.design));
    const MaskOptions& masks = command.masks;
    if (!design.slab) {
        if (command.slots.empty()) return fabrication_files(design, masks);
        throw Error(Cause::bad_input, "--slots is for a slab", "Leave it out");
    }
    if (masks.wavelength || !masks.mirrored.empty() || !masks.etch_errors.empty()) {
        throw Error(Cause::bad_input, "a slab's rows are slots, so they have no depths and no back side",
                    "Leave out --wavelength, --mirror and --etch-error");
    }
    return chip_layout(design,
                       command.slots.empty() ? std::nullopt : std::optional(SlotTable(File::read(command.slots))));
}

}  // namespace

void make_folder(const std::filesystem::path& folder) {
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure) {
        throw Error(Cause::storage, fmt::format("cannot make the folder {}: {}", folder.string(), failure.message()),
                    "Choose another place for the results");
    }
}

void run(const ExportCommand& command) {
    const auto files = files_for(command);
    make_folder(command.out);
    write_files(command.out, files);
    fmt::print("Wrote {} files to {}.{}\n", files.size(), command.out.string(),
               files.contains("masks.csv") ? " White is etched; masks.csv gives the depths to order." : "");
}

}  // namespace lightbench::twin
