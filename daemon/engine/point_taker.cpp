#include "daemon/engine/point_taker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/analysis/levels.hpp"
#include "daemon/bench/read_back.hpp"
#include "daemon/log.hpp"
#include "daemon/plan/backlash.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// A reading that is absent for more points in a row than this has failed for good.
constexpr int longest_gap = 10;

Acquisition acquisition_for(const Detector& detector, const Step& step) {
    if (detector.instrument != step.lagging) return {step.average, 0, step.kind != PointKind::dark};
    return {step.average, step.lag, step.kind != PointKind::dark, step.region};
}

bool is_by_hand(const Assignment& setting) { return setting.parameter->instrument == nullptr; }

}  // namespace

PointTaker::PointTaker(Bench& bench, const Plan& plan, Recorder& recorder, const SlowLog& slow_log, Ask ask)
    : bench_(bench),
      plan_(plan),
      run_columns_(recorder.columns()),
      ask_(std::move(ask)),
      slow_log_(slow_log),
      due_(plan.stable),
      applied_(bench.catalog.all().size()),
      found_(applied_.size()),
      columns_(applied_.size()),
      time_column_(run_columns_.position({"time", store::Role::about, Dimension::time})),
      step_column_(run_columns_.position({"step", store::Role::about})),
      held_(recorder, found_) {
    for (const Detector* detector : plan.detectors) channels_.push_back({detector});
}

void PointTaker::start_afresh(Settings baseline) {
    to_restore_ = std::move(baseline);
    due_.renew();
    for (const Parameter& parameter : bench_.catalog.all()) {
        // What the operator did still stands.
        if (parameter.instrument != nullptr) applied_[parameter.index] = Value();
    }
}

Task<> PointTaker::restore(const Step& step) {
    Settings changes;
    for (const Assignment& setting : to_restore_) {
        if (find_value(step.settings, setting.parameter) != nullptr) continue;
        try {
            if (co_await read_steadily(*setting.parameter, setting.value) == setting.value) continue;
        } catch (const drivers::NoReading& unknown) {
            log_info(unknown.problem() + ", so it is set again");
        }
        setting.parameter->check(setting.value);
        changes.push_back(setting);
    }
    co_await bench_.actuator.apply(std::move(changes));
    to_restore_.clear();
}

Task<> PointTaker::consult_operator(const Step& step) {
    for (const auto& [parameter, value] : step.settings) {
        if (parameter->instrument != nullptr || applied_[parameter->index] == value) continue;
        const std::string instruction(instruction_for({parameter, value}));
        if (instruction.empty()) continue;
        const bool dark = co_await bench_.actuator.make_safe();
        if (!dark) throw Error(Cause::instrument, "the light could not be turned off for the operator");
        start_afresh(std::move(to_restore_));
        co_await ask_(instruction);
        const std::function<void()> act = [&file = bench_.file, name = parameter->name,
                                           choice = parameter->format(value)] {
            tell_virtual_operator(file, name, choice);
        };
        if (parameter->role == Role::selector) co_await off_loop(act);
        applied_[parameter->index] = value;
    }
}

Task<> PointTaker::move(const Settings& settings, Direct direct) {
    Transition transition = transition_to(plan_, settings, applied_);
    due_.note(transition.changes);
    if (!transition.run_up.empty()) co_await bench_.actuator.apply(std::move(transition.run_up));
    for (const auto& [parameter, value] : transition.changes) {
        applied_[parameter->index] = value;
        changed_.push_back(parameter);
        for (Channel& channel : channels_) {
            // A camera's level in the dark may follow any of its settings, such as its gain.
            if (channel.detector->instrument != parameter->instrument || parameter->role == Role::exposure) continue;
            channel.dark_levels = {};
            channel.dark_exposure = {};
            channel.dark_asked.reset();
        }
    }
    co_await bench_.actuator.apply(std::move(transition.changes), direct);
    if (transition.settle > 0_s) co_await sleep_for(transition.settle);
}

Task<> PointTaker::wait_until_stable(std::vector<const StableWait*> due) {
    // The wait can be long, and may fail.
    if (!held_.empty()) co_await held_.confirm();
    co_await await_stable(std::move(due));
}

Task<Settings> PointTaker::go_to(Step step) {
    if (needs_preparing(step)) co_await prepare(step);
    changed_.clear();
    co_await move(step.settings);
    step.detects = false;
    co_await confirm_settings(step, monotonic_now());
    co_await held_.confirm();
    for (auto& [parameter, value] : step.settings) value = found_[parameter->index];
    co_return std::move(step.settings);
}

Task<> PointTaker::make_visits(Channel& channel, const Step& step) {
    channel.visited.clear();
    for (const Visit& visit : step.visits) {
        for (const auto& [parameter, value] : visit.settings) parameter->check(value);
        co_await move(visit.settings);
        co_await channel.detector->take(acquisition_for(*channel.detector, step), channel.reading);
        if (channel.reading.absence) absent_.emplace(channel.detector->name(), *channel.reading.absence);
        channel.visited.push_back(channel.reading.value);
    }
}

Task<> PointTaker::read(const Parameter& parameter, const Step& step) {
    try {
        found_[parameter.index] = co_await (parameter.write ? read_steadily(parameter) : parameter.read());
        co_await require_homed(parameter);
    } catch (const drivers::NoReading& why) {
        // A procedure cannot go on without the reading that it asked for.
        if (&parameter == step.reading) throw Error(why);
        absent_.emplace(parameter.name, why);
        found_[parameter.index] = Value();
    }
}

void PointTaker::refuse_long_gaps() {
    std::erase_if(gaps_, [&](const auto& gap) { return !absent_.contains(gap.first); });
    for (const auto& [name, why] : absent_) {
        if (++gaps_[name] > longest_gap)
            throw why.about(fmt::format("{} has had no value for {} points", name, longest_gap));
    }
}

bool PointTaker::was_written(const Parameter& parameter) const {
    return std::ranges::any_of(changed_, [&](const Parameter* other) { return are_set_together(parameter, *other); });
}

/// Dark current grows with the exposure, so a frame needs a dark level taken at its own.
Task<> PointTaker::measure_dark_levels(const Step& step) {
    for (Channel& channel : channels_) {
        const std::vector<Frame>& frames = channel.reading.frames;
        if (frames.empty()) continue;
        const Duration exposure = frames.front().exposure;
        const SensorFormat& format = channel.detector->format.value();
        if (step.kind == PointKind::dark) {
            channel.dark_exposure = exposure;
            channel.dark_levels = {};
            channel.dark_levels.add(exposure, levels_over(frames, format).mean);
        }
        if (!channel.dark_levels.at(exposure)) co_await measure_dark_level(channel, step);
        channel.dark_asked = channel.detector->instrument->exposure;
    }
}

Task<> PointTaker::measure_dark_level(Channel& channel, Step step) {
    co_await held_.confirm();
    step.kind = PointKind::dark;
    make_dark(step.settings);
    co_await move(step.settings);
    Reading unlit{.exposure_guess = channel.reading.exposure_guess};
    const Duration began = monotonic_now();
    co_await channel.detector->take(acquisition_for(*channel.detector, step), unlit);
    co_await bench_.lights.confirm_dark(began);
    channel.dark_levels.add(unlit.frames.front().exposure,
                            levels_over(unlit.frames, channel.detector->format.value()).mean);
    channel.dark_asked = channel.detector->instrument->exposure;
}

/// Otherwise all its points would wait in memory until it is over, as after a resume or a change of exposure.
Task<> PointTaker::measure_dark_levels_before(Burst burst) {
    for (Channel& channel : channels_) {
        const std::optional<Duration> asked = channel.detector->instrument->exposure;
        if (!channel.detector->format || !asked || asked == channel.dark_asked || channel.dark_levels.at(*asked))
            continue;
        Step start = burst.front();
        start.settings = settings_before(*plan_.pacer, burst);
        co_await measure_dark_level(channel, start);
        co_await move(start.settings);
    }
}

/// After the exposure, so that a read-back also vouches for the time during it.
Task<> PointTaker::confirm_settings(const Step& step, Duration exposure_began) {
    bool lit = false;
    Settings written;
    for (const auto& [parameter, value] : step.settings) {
        lit = lit || (parameter->role == Role::gate && value == on);
        if (needs_confirming(*parameter)) {
            was_written(*parameter) ? written.push_back({parameter, value}) : held_.assume({parameter, value});
        } else if (!parameter->read || parameter->role == Role::gate || parameter->role == Role::selector) {
            // Gates are confirmed as they switch and after the exposure, and selectors by what they set.
            found_[parameter->index] = value;
        } else if (was_written(*parameter)) {
            found_[parameter->index] = co_await parameter->read();
        }
    }
    if (!written.empty()) {
        for (auto& [parameter, value] : co_await confirm_all(std::move(written), Cause::link_lost))
            found_[parameter->index] = std::move(value);
    }
    if (lit) co_await bench_.lights.confirm_lit();
    const auto darkens = [&](const Assignment& setting) { return bench_.lights.darkens(setting); };
    if (step.detects && (step.kind == PointKind::dark || std::ranges::any_of(step.settings, darkens)))
        co_await bench_.lights.confirm_dark(exposure_began);
}

bool PointTaker::lacks_dark_level(const std::vector<TimedPoint>& points) const {
    if (plan_.interleaving.dark_every <= 0) return false;
    return std::ranges::any_of(points, [&](const TimedPoint& point) {
        for (std::size_t index = 0; index < channels_.size(); ++index) {
            const std::vector<Frame>& frames = point.readings[index].frames;
            if (!frames.empty() && !channels_[index].dark_levels.at(frames.front().exposure)) return true;
        }
        return false;
    });
}

void PointTaker::note_absences(const Step& step) {
    for (const Channel& channel : channels_) {
        if (step.detects && channel.reading.absence)
            absent_.emplace(channel.detector->name(), *channel.reading.absence);
    }
}

Task<> PointTaker::retake(int retries) {
    for (; !held_.to_retake.empty(); held_.to_retake.pop_front())
        co_await take_step(Step(held_.to_retake.front()), retries);
}

bool PointTaker::needs_preparing(const Step& step) const {
    return !to_restore_.empty() || std::ranges::any_of(step.settings, is_by_hand);
}

Task<> PointTaker::prepare(const Step& step) {
    if (std::ranges::any_of(step.settings, is_by_hand)) co_await consult_operator(step);
    if (!to_restore_.empty()) co_await restore(step);
}

Task<> PointTaker::take(Burst& steps, int retries) {
    if (is_paced(plan_, steps)) return take_burst(steps, retries);
    return steps.size() == 1 ? take_step(steps.front(), retries) : take_each(steps, retries);
}

Task<> PointTaker::take_each(Burst& steps, int retries) {
    for (; !steps.empty(); steps = steps.subspan(1)) co_await take_step(steps.front(), retries);
}

Task<> PointTaker::take_burst(Burst& steps, int retries) {
    const Pacer& pacer = *plan_.pacer;
    const Burst burst = steps;
    if (!held_.empty()) co_await held_.confirm();
    if (needs_preparing(burst.front())) co_await prepare(burst.front());
    changed_.clear();
    co_await move(settings_before(pacer, burst), pacer.way_there(burst));
    if (plan_.interleaving.dark_every > 0) co_await measure_dark_levels_before(burst);
    if (auto due = due_.take(); !due.empty()) co_await wait_until_stable(std::move(due));
    for (const Parameter* parameter : pacer.paced) applied_[parameter->index] = Value();

    const Duration began = monotonic_now();
    std::vector<TimedPoint> arrived;
    const Pacer::Deliver deliver = [&](std::vector<TimedPoint> points) {
        std::ranges::move(points, std::back_inserter(arrived));
        // An automatic exposure's dark level has to wait until the burst is over.
        return pass_on(steps, lacks_dark_level(arrived) ? std::vector<TimedPoint>() : std::exchange(arrived, {}),
                       retries, began);
    };
    co_await pacer.take(bench_, burst, deliver);
    for (const auto& [parameter, value] : pacer.after(burst)) applied_[parameter->index] = value;
    co_await pass_on(steps, std::move(arrived), retries, began);
    if (!steps.empty()) throw Error(Cause::internal, "a burst ended before its last point");
}

/// The other settings are confirmed first, so that these points need not be held.
Task<> PointTaker::pass_on(Burst& steps, std::vector<TimedPoint> points, int retries, Duration began) {
    if (points.empty()) co_return;
    Step steady = steps.front();
    std::erase_if(steady.settings,
                  [&](const Assignment& each) { return std::ranges::count(plan_.pacer->paced, each.parameter) > 0; });
    co_await confirm_settings(steady, began);
    co_await held_.confirm();
    absent_.clear();
    for (const Parameter* parameter : plan_.readings) {
        if (std::ranges::count(plan_.pacer->paced, parameter) == 0) co_await read(*parameter, steady);
    }
    const std::map<std::string, Error> unread = absent_;
    for (TimedPoint& point : points) {
        const Step& step = steps.front();
        for (std::size_t index = 0; index < channels_.size(); ++index) {
            Duration& guess = point.readings[index].exposure_guess;
            if (guess == 0_s) guess = channels_[index].reading.exposure_guess;
            channels_[index].reading = std::move(point.readings[index]);
        }
        absent_ = unread;
        absent_.merge(point.absent);
        note_absences(step);
        if (plan_.interleaving.dark_every > 0) co_await measure_dark_levels(step);
        if (!absent_.empty() || !gaps_.empty()) refuse_long_gaps();
        for (auto& [parameter, value] : point.found) found_[parameter->index] = std::move(value);
        Observation observation = observation_of(step, retries + point.retries, point.time);
        for (auto& [column, cell] : point.extras) observation.put(column, std::move(cell));
        held_.add(step, std::move(observation));
        steps = steps.subspan(1);
    }
}

Task<> PointTaker::take_step(const Step& step, int retries) {
    if (held_.would_be_disturbed_by(step.settings, applied_)) co_await held_.confirm();
    if (needs_preparing(step)) co_await prepare(step);
    changed_.clear();
    absent_.clear();
    co_await move(step.settings, directly(plan_, step.descending));
    if (step.kind != PointKind::dark) {
        if (auto due = due_.take(); !due.empty()) co_await wait_until_stable(std::move(due));
    }

    const store::Timestamp time = store::wall_clock();
    const Duration began = monotonic_now();
    std::vector<Task<>> tasks;
    tasks.reserve(channels_.size());
    for (Channel& channel : channels_) {
        if (channel.detector == step.visiting) {
            co_await make_visits(channel, step);
        } else if (step.detects) {
            tasks.push_back(channel.detector->take(acquisition_for(*channel.detector, step), channel.reading));
        }
    }
    for (const Parameter* parameter : plan_.readings) tasks.push_back(read(*parameter, step));
    if (step.reading != nullptr) tasks.push_back(read(*step.reading, step));
    if (!tasks.empty()) co_await together(std::move(tasks));
    note_absences(step);

    co_await confirm_settings(step, began);
    if (plan_.interleaving.dark_every > 0) co_await measure_dark_levels(step);
    if (!absent_.empty() || !gaps_.empty()) refuse_long_gaps();
    Observation observation = observation_of(step, retries, time);
    if (const Parameter* axis = step.descending) observation.put(error_column(*axis), play_of(plan_, *axis).error);
    held_.add(step, std::move(observation));
}

void PointTaker::put_result(Observation& observation, const Parameter& parameter) {
    auto& column = columns_[parameter.index].result;
    if (!column) column = run_columns_.position({parameter.name, store::Role::result, parameter.dimension});
    observation.point.put(*column, parameter.cell(found_[parameter.index]));
}

void PointTaker::put_reading(Observation& observation, Channel& channel, const Step& step) {
    const Detector& detector = *channel.detector;
    if (detector.format) {
        const Duration exposure = channel.reading.frames.front().exposure;
        if (const auto level = channel.dark_levels.at(exposure); level && exposure != channel.dark_exposure)
            observation.put({dark_level_name(detector.name()), store::Role::about}, *level);
        const std::optional<SensorFormat> region = acquisition_for(detector, step).region;
        observation.captures.push_back({region ? name_of_region(detector.name()) : detector.name(),
                                        region.value_or(*detector.format), std::move(channel.reading.frames)});
    } else if (&detector == step.visiting) {
        for (std::size_t index = 0; index < step.visits.size(); ++index) {
            store::Column column = detector.column.value();
            column.name += "@" + step.visits[index].name;
            observation.put(column, channel.visited[index]);
        }
    } else {
        if (!channel.column) channel.column = run_columns_.position(detector.column.value());
        observation.point.put(*channel.column, std::move(channel.reading.value));
        if (step.average > 1) observation.put(detector.error_column(), std::move(channel.reading.error));
    }
}

Observation PointTaker::observation_of(const Step& step, int retries, store::Timestamp time) {
    Observation observation(run_columns_, step.kind);
    store::Point& point = observation.point;
    point.cells.reserve(2 + 2 * step.settings.size() + channels_.size() + plan_.analyses.size());
    point.put(time_column_, time);
    point.put(step_column_, static_cast<double>(step.grid_index));
    if (step.kind != PointKind::measure) observation.put({"kind", store::Role::about}, std::string(name_of(step.kind)));
    if (retries > 0) observation.put({"retries", store::Role::about}, static_cast<double>(retries));
    for (const auto& [name, why] : absent_) observation.add_fault(why.about("no " + name).what());
    bool lacks_values = !absent_.empty();
    for (const Channel& channel : channels_) {
        if (!step.detects || channel.reading.flaw.empty()) continue;
        observation.add_fault(channel.detector->name() + ": " + channel.reading.flaw);
        lacks_values = true;
    }
    if (lacks_values)
        observation.put({absent_readings, store::Role::about}, observation.cell("fault", store::Role::about));

    for (const auto& [parameter, value] : step.settings) {
        auto& column = columns_[parameter->index].asked;
        if (!column) column = run_columns_.position({parameter->name, store::Role::asked, parameter->dimension});
        point.put(*column, parameter->cell(value));
        put_result(observation, *parameter);
    }
    for (const Parameter* parameter : plan_.readings) put_result(observation, *parameter);
    if (step.reading != nullptr) put_result(observation, *step.reading);
    for (Channel& channel : channels_) {
        if (step.detects) put_reading(observation, channel, step);
    }
    slow_log_.add_to(observation);
    describe(plan_, step, observation);
    return observation;
}

}  // namespace lightbench::daemon
