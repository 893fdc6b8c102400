#include "calibration/stored_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "calibration/comparison.hpp"
#include "calibration/fit_record.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/appraisal.hpp"
#include "calibration/uncertainty.hpp"
#include "sim/twin/fit/holding_out.hpp"
#include "sim/twin/fit/stack/wider_beam.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::size_t most_images = 24;
constexpr std::size_t most_planes = 200;
constexpr std::size_t most_named = 3;
constexpr std::size_t most_in_budget = 3;

bool spoils_one_capture(const Error& error) {
    return error.cause() == Cause::calibration || error.cause() == Cause::out_of_range;
}

/// The positions of the captures with the device in that the fit takes, in order.
std::vector<std::size_t> choose(std::span<const StoredCapture> captures) {
    std::vector<std::size_t> chosen;
    for (const View view : {View::forward, View::backward}) {
        std::vector<std::size_t> group;
        for (std::size_t index = 0; index < captures.size(); ++index) {
            if (view_of(captures[index].scene) == view) group.push_back(index);
        }
        // Unmixing leaves a little of each line in the others, so one line alone is better where there is a choice.
        const auto is_mixed = [&](std::size_t index) { return captures[index].scene.lines.size() != 1; };
        if (!std::ranges::all_of(group, is_mixed)) std::erase_if(group, is_mixed);
        if (group.empty()) continue;
        const Scene& first = captures[group.front()].scene;
        const std::size_t most =
            (first.distance ? most_planes : most_images) / std::max<std::size_t>(1, first.lines.size());
        // Those that the user holds out are the test, so they are sampled apart from the rest.
        const auto tests =
            std::ranges::stable_partition(group, [&](std::size_t index) { return captures[index].held_out != true; });
        for (std::vector part : {std::vector(group.begin(), tests.begin()), std::vector(tests.begin(), tests.end())}) {
            if (part.size() > most) {
                std::set<std::string> seen;
                std::erase_if(part,
                              [&](std::size_t index) { return !seen.insert(to_string(captures[index].scene)).second; });
            }
            const std::size_t count = std::min(part.size(), most);
            for (std::size_t place = 0; place < count; ++place) chosen.push_back(part[place * part.size() / count]);
        }
    }
    std::ranges::sort(chosen);
    return chosen;
}

/// The first usable capture of `view`, and its position.
std::optional<std::pair<Snapshot, std::size_t>> best_snapshot(const Context& context,
                                                              std::span<const StoredCapture> captures, View view) {
    for (const StoredCapture* capture : candidates_for(context.optics, captures, view)) {
        try {
            return std::pair(snapshots_of(context, *capture).front(), capture - captures.data());
        } catch (const Error& error) {
            if (!spoils_one_capture(error)) throw;
        }
    }
    return std::nullopt;
}

/// From the first of `views` that has a registration. With none, it is the best match, which the fit then judges.
Placement rough_placement(const Context& context, std::span<const StoredCapture> captures,
                          std::span<const View> views) {
    for (const View view : views) {
        const Record* record = find(context.records, registration_subject(view));
        if (record != nullptr && Placement::is_in(*record)) return Placement::from(*record);
    }
    for (const View view : views) {
        const auto best = best_snapshot(context, captures, view);
        if (!best) continue;
        // A guess at the input that matches nothing says nothing about where the sensor lies.
        if (context.optics.calibration_object.empty() && context.optics.design.layer_count() == 0) break;
        return best_match(context, best->first, std::nullopt).placement;
    }
    return {};
}

void add_captures(StoredFit& stored, const Context& context, std::span<const StoredCapture> captures,
                  const StoredFitOptions& options, std::vector<std::string>& left_out) {
    for (const std::size_t index : choose(captures)) {
        const StoredCapture& capture = captures[index];
        options.check_running();
        try {
            for (const Snapshot& snapshot : snapshots_of(context, capture)) {
                stored.add(context, snapshot, view_of(snapshot.scene));
                stored.captures.back().held_out = capture.held_out.value_or(false);
                const bool is_mixed = capture.scene.lines.size() > 1;
                stored.names.push_back(capture.name +
                                       (is_mixed ? " at " + listed(wavelengths_of(snapshot.scene)) : ""));
                stored.sources.push_back(index);
            }
        } catch (const Error& error) {
            if (!spoils_one_capture(error)) throw;
            left_out.push_back(fmt::format("{} is left out, because {}", capture.name, error.problem()));
        }
    }
    if (!stored.captures.empty()) return;
    throw unsound(left_out.empty() ? "no capture has the device in" : "no capture can be fitted: " + left_out.front(),
                  "Fit a run with captures through the device that are lit and do not clip");
}

std::string verdict_of(const StoredFit& stored, Record& record) {
    std::vector<double> scores;
    const bool is_tested = std::ranges::any_of(stored.captures, &twin::Capture::held_out);
    for (std::size_t index = 0; index < stored.captures.size(); ++index) {
        const twin::Capture& capture = stored.captures[index];
        if (capture.held_out == is_tested && !capture.device_out) scores.push_back(stored.fit.scores[index].pcc);
    }
    double mean = 0;
    for (const double score : scores) mean += score / static_cast<double>(scores.size());
    record.values[is_tested ? "held_out_pcc_sensor" : "fitted_pcc_sensor"] = mean;
    return fmt::format("PCC with the twin {:.3f} at sensor resolution, over {} {} capture{}", mean, scores.size(),
                       is_tested ? "held-out" : "fitted", scores.size() == 1 ? "" : "s");
}

/// An input may be an aperture, or a crop of a wider beam. The farthest plane shows which, by its fringes.
void store_margin(const StoredFit& stored, Context context, std::span<const StoredCapture> captures, Record& record) {
    const auto reach = [](const twin::Capture& capture) { return abs(capture.distance.value_or(Length())); };
    const auto farthest = std::ranges::max_element(stored.captures, {}, reach);
    if (!farthest->distance || !twin::is_lit_at_edge(farthest->amplitude)) return;
    const Snapshot snapshot =
        snapshots_of(context, captures[stored.sources[farthest - stored.captures.begin()]]).front();
    const auto agreement = [&] {
        return best_match(context, snapshot, stored.near.orientation, KnownRotation{stored.near.rotation})
            .pcc_on_sensor;
    };
    const double as_aperture = agreement();
    const twin::InputPlane& input = context.optics.design.input;
    const double fresnel_zone = std::sqrt(reach(*farthest).si() * farthest->wavelength.si()) / input.pitch.si();
    record.values[input_margin] = 8 + std::min<int>(std::lround(5 * fresnel_zone), input.pixels.columns);
    put(context, record);
    if (agreement() <= as_aperture) record.values.erase(input_margin);
}

/// A stage that moves the sensor along the beam moves it a little sideways too, so each plane has a shift of its own.
void store_shifts(const StoredFit& stored, const Context& context, std::span<const StoredCapture> captures,
                  const StoredFitOptions& options, Record& record) {
    constexpr double least_agreement = 0.7;
    for (std::size_t index = 0; index < stored.scenes.size(); ++index) {
        const StoredCapture& capture = captures[stored.sources[index]];
        const auto sensor = stored.sensor.find(view_of(capture.scene));
        if (!capture.scene.distance || capture.scene.lines.size() > 1 || sensor == stored.sensor.end()) continue;
        options.check_running();
        const Placement& common = sensor->second.placement;
        const Located own = best_match(context, snapshots_of(context, capture).front(), common.orientation,
                                       KnownRotation{common.rotation});
        if (own.pcc_on_sensor < least_agreement) continue;
        record.values[plane_value_name(capture.scene, "x")] = (own.placement.offset.x - common.offset.x).si();
        record.values[plane_value_name(capture.scene, "y")] = (own.placement.offset.y - common.offset.y).si();
    }
}

/// The forward captures on which to draw up an error budget: a few of those that were held out, if any were.
std::vector<const StoredCapture*> budget_cases(const StoredFit& stored, const Optics& optics,
                                               std::span<const StoredCapture> captures) {
    std::map<bool, std::vector<const StoredCapture*>> by_held_out;
    for (std::size_t index = 0; index < stored.captures.size(); ++index) {
        const StoredCapture& capture = captures[stored.sources[index]];
        const Scene& scene = capture.scene;
        auto& cases = by_held_out[stored.captures[index].held_out];
        if (view_of(scene) != View::forward || scene.distance || scene.object == optics.calibration_object ||
            optics.fields.contains(scene.object) || cases.size() == most_in_budget)
            continue;
        if (cases.empty() || cases.back()->scene != scene) cases.push_back(&capture);
    }
    return by_held_out[!by_held_out[true].empty()];
}

/// For an imager, whose images can be held against its objects.
void store_budget(const StoredFit& stored, const Context& context, std::span<const StoredCapture> captures,
                  const StoredFitOptions& options, Record& record) {
    if (!is_imager(context.optics) || options.free_input) return;
    const Comparer comparer(context.optics, context.records, context.twin);
    std::vector<Scene> scenes;
    std::map<std::string, std::vector<double>> scores;
    for (const StoredCapture* capture : budget_cases(stored, context.optics, captures)) {
        if (scenes.size() >= most_in_budget) break;
        Scene bare = capture->scene;
        bare.device_in = false;
        const auto out = std::ranges::find(captures, bare, &StoredCapture::scene);
        try {
            const Signals reference =
                out != captures.end() ? comparer.signals(bare, out->frames(), out->dark()) : Signals();
            for (const auto& [name, score] :
                 comparer.compare(capture->scene, capture->frames(), capture->dark(), reference).scores)
                scores[name.substr(0, name.find('@'))].push_back(score);
            for (const SpectralLine& line : capture->scene.lines) scenes.push_back({capture->scene.object, {line}});
        } catch (const Error& error) {
            if (!spoils_one_capture(error)) throw;
        }
    }
    std::map<std::string, double> means;
    for (const auto& [name, values] : scores) {
        if (values.size() == scenes.size()) means[name] = mean_of(values).value;
    }
    if (means.contains("pcc_capture_object"))
        add_budget(context, judge_for(context, scenes, options.check_running), means, record);
}

/// The view with the device out is registered afresh, since the fit has moved the object.
void add_records(StoredFit& stored, Context& context, std::span<const StoredCapture> captures,
                 const StoredFitOptions& options, const std::optional<Snapshot>& bare) {
    Record record = require(context.records, {"twin", ""});
    stored.store_terms(record);
    stored.store_pictures(record);
    record.summary = verdict_of(stored, record);
    put(context, record);
    store_margin(stored, context, captures, record);
    put(context, record);
    store_shifts(stored, context, captures, options, record);
    for (const View view : all_views) {
        if (view == View::device_out ? !bare : std::ranges::count(stored.scenes, view, view_of) == 0) continue;
        try {
            if (view != View::device_out && !stored.sensor.contains(view))
                throw unsound("every capture of this view was held out of the fit", "");
            const Located located = view == View::device_out
                                        ? register_snapshot(context, *bare, stored.near.orientation)
                                        : stored.sensor.at(view);
            stored.records.push_back(registration_record(context, view, located));
        } catch (const Error& error) {
            if (!spoils_one_capture(error)) throw;
            stored.records.push_back(refused_registration(view, error));
        }
    }
    for (const Record& registration : stored.records) put(context, registration);
    store_budget(stored, context, captures, options, record);
    record.summary += stored.notes();
    stored.records.push_back(std::move(record));
}

}  // namespace

StoredFit fit_stored(Context context, std::span<const StoredCapture> captures, const StoredFitOptions& options) {
    const auto shows = [&](View view) {
        return std::ranges::any_of(captures, [&](const StoredCapture& each) { return view_of(each.scene) == view; });
    };
    context.optics.can_turn = shows(View::backward);
    Record start = unfitted_record(context, options.tuning_error);
    const twin::Errors known = fitted_errors(context.optics, context.records);
    start.values.insert(known.begin(), known.end());
    put(context, start);

    // Without a fit, a registration with the device in has taken up the device's errors, so the other is the truer.
    const std::vector<View> views = known.empty() ? std::vector{View::device_out, View::forward, View::backward}
                                                  : std::vector{View::forward, View::backward, View::device_out};
    StoredFit stored;
    stored.near = rough_placement(context, captures, views);
    std::vector<std::string> left_out;
    add_captures(stored, context, captures, options, left_out);

    twin::FitOptions fit_options = options_from(context);
    fit_options.free_input = options.free_input;
    fit_options.between_steps = options.check_running;
    if (std::ranges::none_of(captures, [](const StoredCapture& capture) { return capture.held_out.has_value(); }))
        twin::hold_out(context.optics.design, stored.captures, fit_options);

    const auto bare = best_snapshot(context, captures, View::device_out);
    // The device may have been turned round, and its object moved, since the frame without it was taken.
    if (bare && shows(View::forward) && !bare->first.scene.distance && !options.free_input) {
        try {
            if (known.empty()) fit_options.guesses = guesses_from(context, pose_in(context, bare->first, stored.near));
            stored.add(context, bare->first, View::forward);
            stored.names.push_back(captures[bare->second].name);
            stored.sources.push_back(bare->second);
        } catch (const Error& error) {
            if (!spoils_one_capture(error)) throw;
            left_out.push_back(fmt::format("{} is left out, because {}", captures[bare->second].name, error.problem()));
        }
    }
    stored.run(context, fit_options);

    if (left_out.size() > most_named + 1) {
        left_out[most_named] = fmt::format("{} more captures are left out", left_out.size() - most_named);
        left_out.resize(most_named + 1);
    }
    stored.fit.ambiguities.insert(stored.fit.ambiguities.end(), left_out.begin(), left_out.end());
    if (stored.fit.unexplained) {
        stored.store_pictures(stored.records.emplace_back(
            Record{.subject = {std::string(unexplained_kind), ""}, .summary = *stored.fit.unexplained}));
    } else {
        add_records(stored, context, captures, options, bare ? std::optional(bare->first) : std::nullopt);
    }
    return stored;
}

}  // namespace lightbench::calibration
