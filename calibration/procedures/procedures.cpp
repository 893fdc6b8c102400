#include "calibration/procedures/procedures.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/quantile.hpp"

namespace lightbench::calibration {

const std::vector<Procedure>& all_procedures() {
    static const std::vector<Procedure> procedures{
        lag_procedure,    dark_procedure,   gain_procedure,      flat_procedure,         colour_procedure,
        power_procedure,  tuning_procedure, polarizer_procedure, projector_procedure,    stage_procedure,
        slide_procedure,  twin_procedure,   alignment_procedure, registration_procedure, wafer_procedure,
        layers_procedure, regions_procedure};
    return procedures;
}

std::vector<Subject> sole_subject(const char* kind, bool applies) {
    return std::vector<Subject>(applies ? 1 : 0, {kind, ""});
}

void require_key(bool present, const std::string& key, const std::string& meaning) {
    if (!present) throw unsound("this calibration needs " + meaning, "Add '" + key + "' to the bench file");
}

Record new_record(const Brief& brief, Subject subject, std::initializer_list<const char*> conditions) {
    Record record{.subject = std::move(subject)};
    for (const char* name : conditions) {
        if (const auto found = brief.conditions.find(name); found != brief.conditions.end())
            record.depends_on.insert(*found);
    }
    // A camera's features can change anything about its frames.
    const auto features = brief.conditions.find("camera.features");
    if (features != brief.conditions.end() && record.depends_on.contains("camera.serial"))
        record.depends_on.insert(*features);
    return record;
}

Error unsound(std::string problem, std::string remedy) {
    return {Cause::calibration, std::move(problem), std::move(remedy)};
}

std::vector<Length> rising_lines(const Brief& brief) {
    std::vector<Length> lines = brief.wavelengths;
    std::ranges::sort(lines);
    lines.erase(std::ranges::unique(lines).begin(), lines.end());
    return lines;
}

Length middle_line(const Brief& brief) {
    const std::vector<Length> lines = rising_lines(brief);
    return lines.at((lines.size() - 1) / 2);
}

Scene calibration_scene(const Brief& brief, std::span<const Length> lines, bool bare) {
    Scene scene{.object = brief.optics.calibration_object, .device_in = !(bare && brief.optics.can_take_out)};
    for (const Length line : lines) scene.lines.push_back({line});
    return scene;
}

Shot shot_for_reading(const Brief& brief, Length line, Fraction amplitude) {
    Shot shot{calibration_scene(brief, {&line, 1}, true), brief.optics.shortest_exposure};
    shot.scene.lines[0].amplitude = amplitude;
    return shot;
}

Shot even_shot(const Brief& brief) {
    const Length line = middle_line(brief);
    const std::vector<Length>& primaries = brief.optics.primaries;
    return {.scene = calibration_scene(brief, primaries.empty() ? std::span(&line, 1) : primaries, true),
            .diffuser = brief.optics.has_diffuser};
}

void require_light(const Corrected& corrected, const Scene& scene) {
    // In blocks, since the light may fill only a small part of the frame.
    cv::Mat blocks;
    cv::blur(mat_of(corrected.rates), blocks, {16, 16});
    double brightest = 0;
    cv::minMaxLoc(blocks, nullptr, &brightest);
    if (brightest < 10 * corrected.faintest) {
        throw unsound("no light reaches the sensor at " + listed(wavelengths_of(scene)),
                      "Check the source's power, the polarizer and the calibration object");
    }
}

Corrected measure_light(const Brief& brief, Rig& rig, const Shot& shot) {
    Corrected corrected = Corrector(brief.optics.sensor, brief.records).correct(rig.measure(shot));
    refuse_clipping(corrected);
    require_light(corrected, shot.scene);
    return corrected;
}

double measure_rate(const Brief& brief, Rig& rig, Shot& shot) {
    const Corrector corrector(brief.optics.sensor, brief.records);
    Corrected corrected = corrector.correct(rig.measure(shot));
    while (corrected.clipped > 1e-4 && shot.exposure && *shot.exposure / 2 >= brief.optics.shortest_exposure) {
        shot.exposure = *shot.exposure / 2;
        corrected = corrector.correct(rig.measure(shot));
    }
    refuse_clipping(corrected);
    return cv::mean(mat_of(corrected.rates))[0];
}

float median_of(std::span<const float> values) { return quantile_of(std::vector(values.begin(), values.end()), 0.5); }

}  // namespace lightbench::calibration
