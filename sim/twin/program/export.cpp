#include <fmt/format.h>

#include "common/overwrite.hpp"
#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {

void make_folder(const std::filesystem::path& folder) {
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure) {
        throw Error(Cause::storage, fmt::format("cannot make the folder {}: {}", folder.string(), failure.message()),
                    "Choose another place for the results");
    }
}

void run(const ExportCommand& command) {
    const auto files = fabrication_files(load_design(File::read(command.design)), command.masks);
    make_folder(command.out);
    write_files(command.out, files);
    fmt::print("Wrote {} files to {}.{}\n", files.size(), command.out.string(),
               files.contains("masks.csv") ? " White is etched; masks.csv gives the depths to order." : "");
}

}  // namespace lightbench::twin
