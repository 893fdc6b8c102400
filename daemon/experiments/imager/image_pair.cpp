#include "daemon/experiments/imager/image_pair.hpp"

#include <algorithm>
#include <cmath>

#include "common/metrics.hpp"
#include "daemon/report/gallery.hpp"

namespace lightbench::daemon::report {

float Pair::peak() const {
    return twin.empty() ? 0 : std::max(std::ranges::max(capture.values()), std::ranges::max(twin.values()));
}

Pair pair_at(store::Reader& reader, const RunData& data, std::size_t row, const std::string& line) {
    Pair pair{.row = row};
    for (const auto& [name, image] : reader.images(data.run.id, data.points[row])) {
        Image* target = name == "object"           ? &pair.object
                        : name == "capture" + line ? &pair.capture
                        : name == "twin" + line    ? &pair.twin
                                                   : nullptr;
        if (target != nullptr && !image.empty()) *target = shrunk(image, 112);
    }
    if (pair.object.empty() || pair.twin.empty() || pair.capture.shape() != pair.twin.shape()) return {};
    // Scaled by the measured efficiency, so that a capture which is too dim looks too dim.
    const double ratio = data.value("efficiency_capture" + line, row) / data.value("efficiency_twin" + line, row);
    const double scale =
        (std::isfinite(ratio) ? ratio : 1) * sum_of(pair.twin.values()) / sum_of(pair.capture.values());
    for (float& value : pair.capture.values()) value *= static_cast<float>(scale);
    return pair;
}

}  // namespace lightbench::daemon::report
