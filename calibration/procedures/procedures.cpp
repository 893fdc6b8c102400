#include "calibration/procedures/procedures.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/procedures/find/find.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/quantile.hpp"

namespace lightbench::calibration {

const std::vector<Procedure>& all_procedures() {
    static const std::vector<Procedure> procedures{
        find_procedure,   lag_procedure,    dark_procedure,   gain_procedure,      flat_procedure,
        colour_procedure, power_procedure,  tuning_procedure, polarizer_procedure, projector_procedure,
        stage_procedure,  slide_procedure,  twin_procedure,   alignment_procedure, registration_procedure,
        wafer_procedure,  layers_procedure, regions_procedure};
    return procedures;
}

std::vector<Subject> sole_subject(const char* kind, bool applies) {
    return std::vector<Subject>(applies ? 1 : 0, {kind, ""});
}

void require_key(bool present, const std::string& key, const std::string& meaning) {
    if (!present) throw unsound("this calibration needs " + meaning, "Add '" + key + "' to the bench file");
}

Record new_record(const Context& context, Subject subject, std::initializer_list<const char*> conditions) {
    Record record{.subject = std::move(subject)};
    for (const char* name : conditions) {
        if (const auto found = context.conditions.find(name); found != context.conditions.end())
            record.depends_on.insert(*found);
    }
    // A camera's features can change anything about its frames.
    const auto features = context.conditions.find("camera.features");
    if (features != context.conditions.end() && record.depends_on.contains("camera.serial"))
        record.depends_on.insert(*features);
    return record;
}

Error unsound(std::string problem, std::string remedy) {
    return {Cause::calibration, std::move(problem), std::move(remedy)};
}

std::vector<Length> rising_lines(const Context& context) {
    std::vector<Length> lines = context.wavelengths;
    std::ranges::sort(lines);
    lines.erase(std::ranges::unique(lines).begin(), lines.end());
    return lines;
}

Length middle_line(const Context& context) {
    const std::vector<Length> lines = rising_lines(context);
    return lines.at((lines.size() - 1) / 2);
}

Scene calibration_scene(const Context& context, std::span<const Length> lines, bool bare) {
    Scene scene{.object = context.optics.calibration_object, .device_in = !(bare && context.optics.can_take_out)};
    for (const Length line : lines) scene.lines.push_back({line});
    return scene;
}

Shot shot_for_reading(const Context& context, Length line, Fraction amplitude) {
    Shot shot{calibration_scene(context, {&line, 1}, true), context.optics.shortest_exposure};
    shot.scene.lines[0].amplitude = amplitude;
    return shot;
}

Shot even_shot(const Context& context) {
    const Length line = middle_line(context);
    const std::vector<Length>& primaries = context.optics.primaries;
    return {.scene = calibration_scene(context, primaries.empty() ? std::span(&line, 1) : primaries, true),
            .diffuser = context.optics.has_diffuser};
}

void require_light(const Context& context, const Corrected& corrected, const Scene& scene) {
    // In blocks, since the light may fill only a small part of the frame.
    cv::Mat blocks;
    cv::blur(mat_of(corrected.rates), blocks, {16, 16});
    double brightest = 0;
    cv::minMaxLoc(blocks, nullptr, &brightest);
    if (brightest < 10 * corrected.faintest) {
        throw unsound("no light reaches the sensor at " + listed(wavelengths_of(scene)),
                      find_or(context, "Check the source's power, the polarizer and the calibration object"));
    }
}

Corrected measure_light(const Context& context, Rig& rig, const Shot& shot) {
    Corrected corrected = Corrector(context.optics.sensor, context.records).correct(rig.measure(shot));
    refuse_clipping(corrected);
    require_light(context, corrected, shot.scene);
    return corrected;
}

double measure_rate(const Context& context, Rig& rig, Shot& shot) {
    const Corrector corrector(context.optics.sensor, context.records);
    Corrected corrected = corrector.correct(rig.measure(shot));
    while (corrected.clipped > 1e-4 && shot.exposure && *shot.exposure / 2 >= context.optics.shortest_exposure) {
        shot.exposure = *shot.exposure / 2;
        corrected = corrector.correct(rig.measure(shot));
    }
    refuse_clipping(corrected);
    return cv::mean(mat_of(corrected.rates))[0];
}

float median_of(std::span<const float> values) { return quantile_of(std::vector(values.begin(), values.end()), 0.5); }

}  // namespace lightbench::calibration
