#include "clients/cli/program/patterns.hpp"

#include <algorithm>

#include "common/black_and_white.hpp"

namespace lightbench::cli {

std::vector<v1::ShowRequest> take_patterns(v1::Settings& settings, const v1::DeviceList& bench) {
    std::vector<v1::ShowRequest> requests;
    for (const v1::Device& device : bench.devices()) {
        const std::string name = device.name() + ".pattern";
        if (std::ranges::count(device.kinds(), "projector") == 0 || !settings.values().contains(name)) continue;
        const auto mask = read_black_and_white(File::read(settings.values().at(name).text()));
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
