#include "calibration/procedures/procedures.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/pixels.hpp"

namespace lightbench::calibration {

const std::vector<Procedure>& all_procedures() {
    static const std::vector<Procedure> procedures{dark_procedure, colour_procedure, registration_procedure};
    return procedures;
}

Record new_record(const Brief& brief, Subject subject, std::initializer_list<const char*> conditions) {
    Record record{.subject = std::move(subject)};
    for (const char* name : conditions) {
        if (const auto found = brief.conditions.find(name); found != brief.conditions.end())
            record.depends_on.insert(*found);
    }
    return record;
}

Error unsound(std::string problem, std::string remedy) {
    return {Cause::calibration, std::move(problem), std::move(remedy)};
}

Length middle_line(const Brief& brief) {
    std::vector<Length> lines = brief.wavelengths;
    std::ranges::sort(lines);
    return lines.at((lines.size() - 1) / 2);
}

Scene calibration_scene(const Brief& brief, std::span<const Length> lines, bool bare) {
    Scene scene{.object = brief.optics.calibration_object, .device_in = !(bare && brief.optics.can_take_out)};
    for (const Length line : lines) scene.lines.push_back({line});
    return scene;
}

Corrected measure_light(const Brief& brief, Rig& rig, const Shot& shot) {
    const Corrector corrector(brief.optics.sensor, brief.records);
    Corrected corrected = corrector.correct(rig.measure(shot));
    refuse_clipping(corrected);
    // In blocks, since the light may fill only a small part of the frame.
    cv::Mat blocks;
    cv::blur(mat_of(corrected.rates), blocks, {16, 16});
    double brightest = 0;
    cv::minMaxLoc(blocks, nullptr, &brightest);
    if (brightest < 10 * corrected.faintest) {
        throw unsound("no light reaches the sensor at " + listed(wavelengths_of(shot.scene)),
                      "Check the source's power, the polarizer and the calibration object");
    }
    return corrected;
}

float median_of(std::span<const float> values) {
    std::vector<float> sorted(values.begin(), values.end());
    const auto middle = sorted.begin() + std::ssize(sorted) / 2;
    std::ranges::nth_element(sorted, middle);
    return *middle;
}

}  // namespace lightbench::calibration
