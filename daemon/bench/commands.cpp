#include "daemon/bench/commands.hpp"

#include <algorithm>

#include "daemon/bench/exposure.hpp"
#include "daemon/bench/read_back.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

Task<> apply_and_settle(Bench& bench, Settings given, calibration::Records records) {
    Settings settings = bench.catalog.expanded(given);
    for (const auto& experiment : bench.experiments) {
        if (records.empty()) break;
        const Settings corrected = co_await experiment->corrected_positions(given, records);
        for (auto& [parameter, value] : settings) {
            const Value* position = find_value(corrected, parameter);
            if (position != nullptr && find_value(given, parameter) == nullptr) value = *position;
        }
    }
    Duration settle;
    for (const Assignment& setting : settings) settle = std::max(settle, setting.parameter->settle);
    // Nothing may hold up what is to go off.
    if (std::ranges::count(settings, off, &Assignment::value) == 0) {
        for (const auto& [parameter, value] : settings) {
            if (parameter->instrument != nullptr) co_await ensure_link(*parameter->instrument, bench.catalog);
        }
    }
    co_await bench.actuator.apply(settings);
    co_await sleep_for(settle);
    co_await confirm_all(std::move(settings));
}

/// With no `axes`, every one that is not homed.
Task<> home(Bench& bench, std::vector<const Parameter*> axes, bool force) {
    const bool named = !axes.empty();
    for (const Parameter* axis : axes) co_await ensure_link(*axis->instrument, bench.catalog);
    for (const Parameter& axis : bench.catalog.all()) {
        if (named || axis.role != Role::axis) continue;
        co_await ensure_link(*axis.instrument, bench.catalog);
        if (!co_await axis.motion.homed()) axes.push_back(&axis);
    }
    co_await bench.actuator.home(std::move(axes), force);
}

Task<> reset(Instrument& source) {
    co_await source.connect();
    co_await source.call(source.parts().source->reset_interlock());
}

Task<> take_frame(Instrument& camera, int lag, std::shared_ptr<Frame> frame) {
    co_await camera.connect();
    Duration guess;
    const std::vector<Frame> frames = co_await expose(camera, 1, guess, true, lag);
    *frame = frames.front();
}

Task<> take_traces(Instrument& detector, std::shared_ptr<std::vector<double>> values) {
    co_await detector.connect();
    *values = co_await acquire(detector);
}

}  // namespace

Task<Value> read_parameter(const Parameter& parameter) {
    if (!parameter.read)
        throw Error(Cause::bad_input, parameter.name + " cannot be read", "'lightbench devices' shows what can");
    co_return co_await (parameter.instrument != nullptr ? read_reconnecting(parameter) : parameter.read());
}

Task<Settings> set_parameters(Bench& bench, Control& control, Asker asker, Settings settings,
                              calibration::Records records) {
    if (std::ranges::all_of(settings, [&](const Assignment& each) { return bench.lights.darkens(each); })) {
        co_await control.turn_off(bench.catalog.expanded(settings));
    } else {
        co_await control.command(std::move(asker), apply_and_settle(bench, settings, std::move(records)));
    }
    for (Assignment& setting : settings) {
        if (setting.parameter->read) setting.value = co_await read_steadily(*setting.parameter, setting.value);
    }
    co_return settings;
}

Task<> home_axes(Bench& bench, Control& control, Asker asker, std::vector<std::string> names, bool force) {
    std::vector<const Parameter*> axes;
    for (const std::string& name : names) {
        const Parameter* named = bench.catalog.find(name);
        const Instrument* device = named == nullptr ? &bench.instrument(name) : nullptr;
        const std::size_t before = axes.size();
        for (const Parameter& axis : bench.catalog.all()) {
            if (axis.role == Role::axis && (&axis == named || axis.instrument == device)) axes.push_back(&axis);
        }
        if (axes.size() == before)
            throw Error(Cause::bad_input, name + " has no axis to home", "Name a stage or one of its axes");
    }
    co_await control.command(std::move(asker), home(bench, std::move(axes), force));
}

Task<> reset_interlock(Control& control, Asker asker, Instrument& source) {
    if (source.parts().source == nullptr)
        throw Error(Cause::bad_input, source.name() + " is not a light source", "Name the laser");
    co_await control.command(std::move(asker), reset(source));
}

Task<Frame> snap(Control& control, Asker asker, Instrument& camera, int lag) {
    if (camera.parts().camera == nullptr)
        throw Error(Cause::bad_input, camera.name() + " is not a camera", "Name a camera");
    control.note_reading(asker.client, true);
    const auto frame = std::make_shared<Frame>();
    co_await control.command(std::move(asker), take_frame(camera, lag, frame));
    co_return *frame;
}

Task<std::vector<double>> acquire_by_hand(Control& control, Asker asker, Instrument& detector) {
    if (detector.parts().array == nullptr)
        throw Error(Cause::bad_input, detector.name() + " is not a spectrometer or a scope", "Name one");
    control.note_reading(asker.client, true);
    const auto values = std::make_shared<std::vector<double>>();
    co_await control.command(std::move(asker), take_traces(detector, values));
    co_return std::move(*values);
}

}  // namespace lightbench::daemon
