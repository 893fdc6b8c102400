#include "daemon/engine/analyst.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "calibration/exposure.hpp"
#include "common/json.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;
using store::Role;

/// Keeps the backlog of slow work short, so that a pause or an abort is soon over.
constexpr std::size_t weight_of_slow_work = 16 << 20;
constexpr std::size_t most_references = 200'000;

calibration::FrameLevels levels_over(const std::vector<Frame>& frames, const SensorFormat& format) {
    calibration::FrameLevels all;
    for (const Frame& frame : frames) {
        const calibration::FrameLevels levels = calibration::levels_of(*frame.pixels, format);
        all.mean += levels.mean / static_cast<double>(frames.size());
        all.peak = std::max(all.peak, levels.peak);
        all.clipped = std::max(all.clipped, levels.clipped);
    }
    return all;
}

}  // namespace

std::string to_text(const View& view) {
    Json lines = Json::array();
    for (const SpectralLine& line : view.scene.lines) lines.push_back({line.wavelength.si(), line.amplitude.si()});
    const Json json{{"object", view.scene.object},
                    {"lines", lines},
                    {"backward", view.scene.backward},
                    {"device_in", view.scene.device_in},
                    {"lighting", view.lighting}};
    return dumped(json);
}

View parse_view(const std::string& text) {
    const Json json = Json::parse(text);
    View view{{.object = json.at("object"), .backward = json.at("backward"), .device_in = json.at("device_in")},
              json.at("lighting")};
    for (const Json& line : json.at("lines"))
        view.scene.lines.push_back({Length::from_si(line.at(0)), Fraction::from_si(line.at(1))});
    return view;
}

std::string to_text(const calibration::Sample& sample) {
    return dumped(Json{{"label", sample.label.value_or(-1)},
                       {"task", sample.task},
                       {"wavelength", sample.wavelength.si()},
                       {"bandwidth", sample.bandwidth.si()},
                       {"power", sample.source_power.si()},
                       {"twin", sample.with_twin},
                       {"readings", sample.readings}});
}

calibration::Sample parse_sample(const std::string& text, Image input) {
    const Json json = Json::parse(text);
    const int label = json.at("label");
    return {std::move(input),
            label < 0 ? std::nullopt : std::optional(label),
            json.at("task"),
            Length::from_si(json.at("wavelength")),
            Length::from_si(json.at("bandwidth")),
            Power::from_si(json.at("power")),
            json.at("twin"),
            json.at("readings")};
}

/// What a worker needs to complete one point.
struct Analyst::Errand {
    StepKind kind;
    std::vector<Capture> captures;
    std::optional<View> view;
    std::map<std::string, std::shared_ptr<Dark>> darks;
    std::shared_future<calibration::Signals> reference;
    std::promise<calibration::Signals> own_signals;
    calibration::Signals signals;
};

Analyst::Analyst(store::RunWriter& writer, store::Reader& reader, std::optional<Comparing> comparing)
    : writer_(writer), comparing_(std::move(comparing)) {
    const store::RunId run = writer.run();
    std::int64_t last_dark = -1;
    for (const auto& [point, kind] : reader.cells(run, "kind", Role::about)) {
        if (kind == store::Cell("dark")) last_dark = point;
    }
    for (const store::CameraEntry& camera : reader.cameras(run)) {
        if (last_dark < 0) break;
        darks_[camera.name] = std::make_shared<Dark>();
        darks_[camera.name]->frames = reader.frames(run, last_dark, camera.name);
    }
    for (const auto& [point, cell] : reader.cells(run, "reference", Role::about)) {
        const Json stored = Json::parse(std::get<std::string>(cell));
        std::promise<calibration::Signals> signals;
        signals.set_value(stored.at("signals"));
        references_[stored.at("lighting")] = signals.get_future();
    }
}

void Analyst::put(store::Point& point, std::string name, store::Cell cell, Dimension dimension, Role role) {
    point.put(writer_.column({std::move(name), role, dimension}), std::move(cell));
}

void Analyst::record(Recorder& recorder, store::Point point, StepKind kind, std::vector<Capture> captures,
                     std::optional<View> view, Duration analysis) {
    if (captures.empty() && !view && analysis == 0_s) return recorder.add(std::move(point));
    const bool runs_twin = view && (!view->sample || view->sample->with_twin);
    std::size_t weight = runs_twin || analysis > 0_s ? weight_of_slow_work : 0;
    for (const Capture& capture : captures) {
        for (const Frame& frame : capture.frames) {
            point.frames.push_back(writer_.place_frame(capture.camera, frame.exposure));
            weight += frame.pixels->values().size_bytes();
        }
        if (kind != StepKind::dark) continue;
        darks_[capture.camera] = std::make_shared<Dark>();
        darks_[capture.camera]->frames = capture.frames;
    }
    const auto errand = std::make_shared<Errand>(Errand{kind, std::move(captures), std::move(view), darks_});
    if (errand->view && !errand->view->scene.device_in) {
        if (references_.size() >= most_references) references_.clear();
        references_[errand->view->lighting] = errand->own_signals.get_future();
    } else if (errand->view && references_.contains(errand->view->lighting)) {
        errand->reference = references_.at(errand->view->lighting);
    }

    const auto work = [this, errand, analysis](store::Point& result) {
        auto entry = result.frames.begin();
        for (const Capture& capture : errand->captures) {
            for (const Frame& frame : capture.frames) writer_.write_frame(*entry++, *frame.pixels);
            describe(result, *errand, capture);
            if (errand->view && !errand->view->sample && capture.camera == comparing_->camera)
                compare(result, *errand, capture);
        }
        if (errand->view && errand->view->sample) classify(result, *errand);
        std::this_thread::sleep_for(std::chrono::duration<double>(analysis.si()));
    };
    // Workers take points in order, so a reference is in hand before any point that waits for it; and it always
    // answers.
    const auto answering = [errand, work](store::Point& result) {
        const absl::Cleanup answer = [&] { errand->own_signals.set_value(errand->signals); };
        work(result);
    };
    recorder.add(std::move(point), answering, weight);
}

void Analyst::describe(store::Point& point, const Errand& errand, const Capture& capture) {
    const calibration::FrameLevels levels = levels_over(capture.frames, capture.format);
    const Duration exposure = capture.frames.front().exposure;
    put(point, capture.camera + ".exposure", exposure.si(), Dimension::time);
    put(point, capture.camera + ".mean", levels.mean);
    put(point, capture.camera + ".peak", levels.peak);
    put(point, capture.camera + ".clipped", levels.clipped, Dimension::fraction);
    const auto found = errand.darks.find(capture.camera);
    if (found == errand.darks.end() || errand.kind == StepKind::dark || exposure == 0_s) return;
    Dark& dark = *found->second;
    std::call_once(dark.averaged, [&] { dark.mean = levels_over(dark.frames, capture.format).mean; });
    put(point, capture.camera + ".rate", (levels.mean - dark.mean) / exposure.si(), Dimension::frequency);
}

void Analyst::classify(store::Point& point, const Errand& errand) {
    const calibration::Sample& sample = *errand.view->sample;
    const calibration::Classifier& classifier = *comparing_->classifier;
    put(point, "sample", to_text(sample), Dimension::number, Role::about);
    point.images.emplace_back("object", sample.input);
    const auto capture = std::ranges::find(errand.captures, comparing_->camera, &Capture::camera);
    const auto dark = errand.darks.find(comparing_->camera);
    try {
        if (const auto label = classifier.label_of(sample)) put(point, "label", static_cast<double>(*label));
        calibration::Classified classified =
            classifier.classify(sample, capture != errand.captures.end() ? capture->frames : std::span<const Frame>(),
                                dark != errand.darks.end() ? dark->second->frames : std::span<const Frame>());
        for (auto& [name, value] : calibration::results_of(classified)) put(point, std::move(name), value);
        put(point, "classes", fmt::format("{}", fmt::join(classified.classes, ",")), Dimension::number, Role::about);
        std::ranges::move(classified.images, std::back_inserter(point.images));
    } catch (...) {
        put(point, "fault", to_error(std::current_exception()).what(), Dimension::number, Role::about);
    }
}

void Analyst::compare(store::Point& point, Errand& errand, const Capture& capture) {
    const View& view = *errand.view;
    put(point, "scene", to_text(view), Dimension::number, Role::about);
    if (errand.kind == StepKind::reference && view.scene.device_in) return;
    const bool checks_drift = errand.kind == StepKind::calibration && view.scene.device_in;
    const auto found = errand.darks.find(capture.camera);
    const auto dark = found != errand.darks.end() ? found->second->frames : std::span<const Frame>();
    const calibration::Comparer& comparer = *comparing_->comparer;
    try {
        calibration::Comparison comparison =
            checks_drift ? comparer.drift(view.scene, capture.frames, dark)
                         : comparer.compare(view.scene, capture.frames, dark,
                                            errand.reference.valid() ? errand.reference.get() : calibration::Signals());
        for (auto& [name, score] : comparison.scores) {
            const bool is_length = name.starts_with("shift_") || (checks_drift && name != "drift_pcc");
            put(point, std::move(name), score, is_length ? Dimension::length : Dimension::number);
        }
        point.images = std::move(comparison.images);
        errand.signals = std::move(comparison.signals);
    } catch (...) {
        put(point, "fault", to_error(std::current_exception()).what(), Dimension::number, Role::about);
    }
    if (checks_drift) return;
    if (view.scene.device_in) {
        put(point, "direction", view.scene.backward ? "backward" : "forward");
    } else {
        const Json reference{{"lighting", view.lighting}, {"signals", errand.signals}};
        put(point, "reference", reference.dump(), Dimension::number, Role::about);
    }
}

}  // namespace lightbench::daemon
