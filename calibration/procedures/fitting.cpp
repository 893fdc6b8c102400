#include "calibration/procedures/fitting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <opencv2/imgproc.hpp>

#include "calibration/adjustments.hpp"
#include "calibration/fit_record.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/geometry.hpp"
#include "calibration/reduction/pixels.hpp"

namespace lightbench::calibration {
namespace {

using Kind = twin::ErrorTerm::Kind;

constexpr std::size_t most_pictures = 8;
constexpr int picture_side = 200;

/// A term of the sensor's place, in the fit itself.
struct SensorTerm {
    double* value = nullptr;
    double* margin = nullptr;  ///< Null for a term that is withheld.

    double get() const { return value != nullptr ? *value : 0; }
    double error() const { return margin != nullptr ? *margin / 1.96 : NAN; }
    void set(double new_value, double more_error) const {
        if (value != nullptr) *value = new_value;
        if (margin != nullptr && std::isfinite(more_error)) *margin = std::hypot(*margin, 1.96 * more_error);
    }
};

SensorTerm sensor_term(twin::Fit& fit, Kind kind, twin::Mounting mounting) {
    for (twin::FittedTerm& each : fit.terms) {
        if (each.term.kind == kind && each.term.acts_on(mounting)) return {&each.value, &each.margin};
    }
    for (twin::WithheldTerm& each : fit.withheld) {
        if (each.term.kind == kind && each.term.acts_on(mounting)) return {&each.value};
    }
    return {};
}

/// The fit's sensor terms count from the part of the frame that it was given. This makes them the whole frame's.
Located place_frame(twin::Fit& fit, const twin::OutputPlane& field, const twin::Capture& capture,
                    const Placement& near) {
    const SensorTerm x = sensor_term(fit, Kind::sensor_x, capture.mounting);
    const SensorTerm y = sensor_term(fit, Kind::sensor_y, capture.mounting);
    const SensorTerm turn = sensor_term(fit, Kind::rotation, capture.mounting);
    const twin::Offset part =
        turned({capture.sensor->offset.x - field.offset.x, capture.sensor->offset.y - field.offset.y}, -field.rotation);
    const twin::Offset shift = turned({Length::from_si(x.get()), Length::from_si(y.get())}, -field.rotation);
    const twin::Offset lever = turned({near.offset.x - part.x, near.offset.y - part.y}, Angle::from_si(turn.get()));
    const Placement placement{{part.x + shift.x + lever.x, part.y + shift.y + lever.y},
                              near.rotation + Angle::from_si(turn.get()),
                              near.orientation};
    const twin::Offset offset = turned(placement.offset, field.rotation);
    x.set(offset.x.si(), turn.error() * lever.y.si());
    y.set(offset.y.si(), turn.error() * lever.x.si());
    turn.set(placement.rotation.si(), 0);
    return {placement, {Length::from_si(x.error()), Length::from_si(y.error())}, Angle::from_si(turn.error())};
}

/// The sums of square bins. An even `factor` keeps a colour mosaic from showing.
cv::Mat binned(const Image& image, int factor) {
    cv::Mat whole = mat_of(image).clone();
    cv::patchNaNs(whole);
    const cv::Size size(std::max(1, whole.cols / factor), std::max(1, whole.rows / factor));
    cv::Mat means;
    cv::resize(whole(cv::Rect({}, size * factor) & cv::Rect({}, whole.size())), means, size, 0, 0, cv::INTER_AREA);
    return means * factor * factor;
}

}  // namespace

std::vector<View> mounted_views(const Optics& optics) {
    std::vector<View> views = views_of(optics);
    std::erase(views, View::device_out);
    return views;
}

void put(Context& context, const Record& record) { context.records[record.subject] = std::make_shared<Record>(record); }

Record unfitted_record(const Context& context, Length tuning_error) {
    Record record = new_record(context, {"twin", ""}, {"camera.serial", "filter.serial", "design", "mounting"});
    record.values = {{"tuning", 0}, {"tuning_error", tuning_error.si()}, {"tuning_slope", 0}, {"tuning_centre", 0}};
    if (const Record* tuning = find(context.records, {"tuning", ""})) record.values = tuning->values;
    for (const bool backward : {false, true}) {
        const Trim trim = trim_for(context.optics, context.records, {.backward = backward});
        for (std::size_t stage = 0; stage < trim.size(); ++stage)
            record.values[trim_name(backward, stage)] = trim[stage].si();
    }
    return record;
}

twin::FitOptions options_from(const Context& context) {
    return {.start = fitted_errors(context.optics, context.records),
            .wavelength_error = Length::from_si(require(context.records, {"twin", ""}).values.at("tuning_error"))};
}

void guess_sideways(twin::Errors& guess, const std::string& prefix, const twin::Design& design, twin::Offset move) {
    for (const auto& [axis, length] : {std::pair("x", move.x), {"y", move.y}}) {
        guess[prefix + "object." + axis] = length.si();
        guess[prefix + "sensor." + axis] = length.si() * design.magnification();
    }
}

std::vector<twin::Errors> guesses_from(const Context& context, const Pose& bare) {
    std::vector<twin::Errors> guesses;
    for (const double sensor_share : {0.0, 0.5, 1.0}) {
        const double to_object = (sensor_share - 1) / context.optics.design.magnification();
        for (const double gap_share : {0.0, 0.5, 1.0}) {
            twin::Errors& guess = guesses.emplace_back();
            for (const View view : mounted_views(context.optics)) {
                const std::string prefix = name_of(view) + ".";
                guess_sideways(guess, prefix, context.optics.design,
                               {bare.sensor.x * to_object, bare.sensor.y * to_object});
                guess[prefix + "object.gap"] = (1 - gap_share) * bare.distance.si();
                guess[prefix + "sensor.gap"] = gap_share * bare.distance.si();
            }
        }
    }
    return guesses;
}

void BenchFit::add(const Context& context, const Snapshot& snapshot, View mounted) {
    twin::Capture& capture = captures.emplace_back(as_capture(context, snapshot, near));
    capture.mounting = mounting_of(mounted);
    capture.device_out = !snapshot.scene.device_in;
    scenes.push_back(snapshot.scene);
}

void BenchFit::run(const Context& context, const twin::FitOptions& options) {
    fit = twin::fit(context.optics.design, captures, context.twin, options);
    for (std::size_t index = 0; index < captures.size(); ++index) {
        const View view = view_of(scenes[index]);
        if (view == View::device_out || captures[index].held_out || sensor.contains(view)) continue;
        sensor[view] = place_frame(fit, context.optics.design.output, captures[index], near);
        sensor[view].pcc_on_sensor = fit.scores[index].pcc;
    }
}

void BenchFit::store_terms(Record& record) const {
    for (const twin::FittedTerm& each : fit.terms) {
        if (each.term.is_sensor_place()) continue;
        record.values[each.term.name] = each.value;
        record.values[each.term.name + "_error"] = each.margin / 1.96;
    }
    // The twin needs a value for these too. That it has no error says that it is not to be quoted.
    for (const twin::WithheldTerm& each : fit.withheld) {
        if (each.term.is_sensor_place()) continue;
        record.values[each.term.name] = each.value;
        record.values.erase(each.term.name + "_error");
    }
    for (std::size_t index = 0; index < scenes.size(); ++index) {
        const twin::CaptureScore& score = fit.scores[index];
        if (!scenes[index].distance || !scenes[index].device_in || !score.distance) continue;
        record.values[plane_value_name(scenes[index], "distance")] = score.distance->si();
    }
    if (!fit.input) return;
    Image& real = record.arrays[field_array_name(scenes.back().object, "real")] = Image(fit.input->shape());
    Image& imaginary = record.arrays[field_array_name(scenes.back().object, "imaginary")] = real;
    std::ranges::transform(fit.input->values(), real.data(), [](auto value) { return value.real(); });
    std::ranges::transform(fit.input->values(), imaginary.data(), [](auto value) { return value.imag(); });
}

void BenchFit::store_pictures(Record& record) const {
    std::erase_if(record.arrays, [](const auto& entry) {
        return entry.first.starts_with(capture_picture) || entry.first.starts_with(residual_picture);
    });
    // An even sample from the worst to the best.
    std::vector<std::size_t> order(captures.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](std::size_t index) { return fit.scores[index].residual.empty(); });
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return fit.scores[index].pcc; });
    const std::size_t count = std::min(order.size(), most_pictures);
    for (std::size_t place = 0; place < count; ++place) {
        const std::size_t index = order[place * (order.size() - 1) / std::max<std::size_t>(1, count - 1)];
        const twin::Capture& capture = captures[index];
        const auto [dimmest, brightest] = std::ranges::minmax(capture.response.values());
        const int tile = dimmest == brightest ? 1 : 2;
        const int factor =
            tile * ((std::max(capture.image.rows(), capture.image.columns()) - 1) / (tile * picture_side) + 1);
        const std::string caption = fmt::format("{} {}; {}, PCC {:.3f}", place + 1, to_string(scenes[index]),
                                                capture.held_out ? "held out" : "fitted", fit.scores[index].pcc);
        record.arrays[std::string(capture_picture) + caption] = image_of(binned(capture.image, factor));
        // Scaled so that noise alone keeps a standard deviation of 1.
        record.arrays[std::string(residual_picture) + caption] =
            image_of(binned(fit.scores[index].residual, factor) / factor);
    }
}

std::string BenchFit::notes() const {
    std::string text;
    for (const twin::WithheldTerm& each : fit.withheld)
        text += fmt::format("{}{}{}{}", note_mark, each.term.name, withheld_mark, each.why);
    for (const std::string& ambiguity : fit.ambiguities) text.append(note_mark).append(ambiguity);
    return text;
}

std::string to_string(const Scene& scene) {
    return fmt::format("{} at {}, {}", scene.object, listed(wavelengths_of(scene)),
                       scene.distance && scene.device_in && !scene.backward ? to_string(*scene.distance) + " on"
                                                                            : name_of(view_of(scene)));
}

}  // namespace lightbench::calibration
