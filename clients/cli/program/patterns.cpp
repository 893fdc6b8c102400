#include "clients/cli/program/patterns.hpp"

#include <algorithm>

#include "common/array_file.hpp"
#include "common/black_and_white.hpp"
#include "common/grey_levels.hpp"

namespace lightbench::cli {

std::vector<v1::ShowRequest> take_patterns(v1::Settings& settings, const v1::DeviceList& bench) {
    std::vector<v1::ShowRequest> requests;
    for (const v1::Device& device : bench.devices()) {
        const std::string name = device.name() + ".pattern";
        if (std::ranges::count(device.kinds(), "projector") == 0 || !settings.values().contains(name)) continue;
        const File file = File::read(settings.values().at(name).text());
        // The daemon checks the levels against the modulator's own.
        const bool is_grey = std::ranges::count(device.kinds(), "modulator") > 0;
        const auto mask = is_grey ? grey_levels(read_image(file), UINT8_MAX + 1) : read_black_and_white(file);
        v1::ShowRequest& request = requests.emplace_back();
        request.set_device(device.name());
        v1::ArrayChunk& image = *request.mutable_image();
        image.set_rows(mask.rows());
        image.set_columns(mask.columns());
        image.set_dtype("uint8");
        image.set_data(mask.data(), mask.size());
        settings.mutable_values()->erase(name);
    }
    return requests;
}

}  // namespace lightbench::cli
