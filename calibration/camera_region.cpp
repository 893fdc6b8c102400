#include "calibration/camera_region.hpp"

#include <algorithm>

namespace lightbench::calibration {

SensorFormat region_of(const SensorFormat& whole, const Records& records) {
    const Record* found = find(records, {"find", ""});
    if (found == nullptr || !found->values.contains("region.top")) return whole;
    const auto number = [&](const char* name) { return static_cast<int>(found->values.at(name)); };
    SensorFormat region = whole;
    region.shape = {number("region.rows"), number("region.columns")};
    region.top = number("region.top");
    region.left = number("region.left");
    return region;
}

void store_region(const SensorFormat& region, Record& found) {
    found.values["region.rows"] = region.shape.rows;
    found.values["region.columns"] = region.shape.columns;
    found.values["region.top"] = region.top;
    found.values["region.left"] = region.left;
}

Frame cropped(Frame frame, const SensorFormat& whole, const SensorFormat& region) {
    if (region == whole) return frame;
    const auto part = std::make_shared<RawImage>(region.shape);
    for (int y = 0; y < part->rows(); ++y) {
        std::copy_n(frame.pixels->row(region.top - whole.top + y) + (region.left - whole.left), part->columns(),
                    part->row(y));
    }
    return {part, frame.exposure};
}

}  // namespace lightbench::calibration
