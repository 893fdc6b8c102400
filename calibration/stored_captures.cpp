#include "calibration/stored_captures.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "calibration/model.hpp"
#include "calibration/reduction/unmix.hpp"

namespace lightbench::calibration {
namespace {

/// Clipped pixels are left out of a fit, so it bears more of them than a score does.
constexpr double most_clipped = 0.05;
constexpr std::size_t most_attempts = 3;

/// One of several lines, in the pixels of the colour that responds to it most. The others hold too little of it.
Snapshot line_alone(const Snapshot& all, std::size_t line, const Image& channel, const Planes& response,
                    Mosaic mosaic) {
    Snapshot snapshot = all;
    snapshot.scene.lines = {all.scene.lines[line]};
    const double strongest = std::ranges::max(response);
    std::ranges::transform(response, snapshot.response.begin(), [&](double share) { return share > 0.8 * strongest; });
    snapshot.corrected.rates = Image(channel.shape());
    add_as_sensed(channel, snapshot.response, 1, mosaic, snapshot.corrected.rates);
    return snapshot;
}

std::optional<Orientation> orientation_in(const Records& records) {
    for (const View view : all_views) {
        const Record* record = find(records, registration_subject(view));
        if (record != nullptr && Placement::is_in(*record)) return Placement::from(*record).orientation;
    }
    return std::nullopt;
}

/// With no calibration object, the light may look the same mirrored or turned, as a focus does. The frame is then
/// taken to lie as the design says, unless it clearly does not.
Located register_as_drawn(const Context& context, const Snapshot& snapshot) {
    Located drawn = best_match(context, snapshot, Orientation(), KnownRotation());
    if (drawn.pcc_on_sensor < 0.95) {
        Located other = best_match(context, snapshot, std::nullopt);
        if (other.pcc_on_sensor > drawn.pcc_on_sensor + 0.05) drawn = std::move(other);
    }
    require_sound(context, snapshot, drawn);
    return drawn;
}

}  // namespace

std::vector<Snapshot> snapshots_of(const Context& context, const StoredCapture& capture) {
    const SensorFormat& sensor = context.optics.sensor;
    const std::vector<Length> lines = wavelengths_of(capture.scene);
    if (lines.empty()) throw unsound("no line is lit", "Set a wavelength");
    const std::vector<Planes> responses = responses_to(lines, sensor.mosaic, context.records);
    const Snapshot all{
        capture.scene,
        Corrector(sensor, context.records).correct(capture.frames(), capture.dark(), {0, 0, sensor.shape}),
        responses.front()};
    if (all.corrected.clipped > most_clipped) refuse_clipping(all.corrected);
    require_light(context, all.corrected, capture.scene);
    if (lines.size() == 1) return {all};
    const std::vector<Image> channels =
        channels_of(all.corrected.rates, sensor.mosaic, unmixing_matrix(responses, lines));
    std::vector<Snapshot> snapshots;
    snapshots.reserve(lines.size());
    for (std::size_t line = 0; line < lines.size(); ++line)
        snapshots.push_back(line_alone(all, line, channels[line], responses[line], sensor.mosaic));
    return snapshots;
}

std::vector<const StoredCapture*> candidates_for(const Optics& optics, std::span<const StoredCapture> captures,
                                                 View view) {
    std::vector<const StoredCapture*> candidates;
    for (const StoredCapture& capture : captures) {
        if (view_of(capture.scene) == view && !capture.scene.lines.empty()) candidates.push_back(&capture);
    }
    // The middle of a focal stack is usually its sharpest plane.
    if (!candidates.empty() && candidates.front()->scene.distance)
        std::ranges::rotate(candidates, candidates.begin() + std::ssize(candidates) / 2);
    // Red light is the least upset by a device's errors.
    std::ranges::stable_sort(candidates, {}, [&](const StoredCapture* capture) {
        const Scene& scene = capture->scene;
        return std::tuple(capture->held_out.value_or(false), scene.object != optics.calibration_object,
                          scene.lines.size(), -scene.lines.front().wavelength);
    });
    return candidates;
}

std::vector<Record> register_captures(const Context& context, std::span<const StoredCapture> captures) {
    std::vector<Record> records;
    std::optional<Located> first;
    for (const View view : all_views) {
        const std::vector<const StoredCapture*> candidates = candidates_for(context.optics, captures, view);
        std::optional<Record> record;
        for (const StoredCapture* capture : std::span(candidates).first(std::min(candidates.size(), most_attempts))) {
            if (capture->scene.object != candidates.front()->scene.object) break;
            try {
                const Snapshot snapshot = snapshots_of(context, *capture).front();
                const Located located = first ? register_beside(context, snapshot, *first)
                                        : context.optics.calibration_object.empty()
                                            ? register_as_drawn(context, snapshot)
                                            : register_snapshot(context, snapshot, orientation_in(context.records));
                record = registration_record(context, view, located);
                if (!first) first = located;
                break;
            } catch (const Error& error) {
                if (error.cause() != Cause::calibration && error.cause() != Cause::out_of_range) throw;
                if (!record) record = refused_registration(view, error);
            }
        }
        if (record) records.push_back(std::move(*record));
    }
    return records;
}

Record refused_registration(View view, const Error& cause) {
    return {.subject = registration_subject(view), .summary = "refused: " + cause.problem()};
}

}  // namespace lightbench::calibration
