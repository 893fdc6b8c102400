#include "daemon/engine/point_taker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/bench/exposure.hpp"
#include "daemon/bench/read_back.hpp"
#include "daemon/engine/rates.hpp"
#include "daemon/log.hpp"
#include "daemon/store/database.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// A reading that is absent for more points in a row than this has failed for good.
constexpr int longest_gap = 10;
constexpr std::array<const char*, 4> kind_names{"measure", "dark", "reference", "calibration"};

store::Cell cell_of(double reading) { return std::isnan(reading) ? store::Cell() : reading; }

bool is_part_of(const Parameter* selector, const Parameter* parameter) {
    return selector != nullptr &&
           (selector == parameter || std::ranges::any_of(selector->options, [&](const auto& option) {
                return find_value(option.settings, parameter) != nullptr;
            }));
}

}  // namespace

PointTaker::PointTaker(Bench& bench, const Order& order, store::RunWriter& writer, Analyst& analyst, Recorder& recorder,
                       Ask ask)
    : bench_(bench),
      plan_(*order.plan),
      writer_(writer),
      ask_(std::move(ask)),
      applied_(bench.catalog.all().size()),
      found_(applied_.size()),
      columns_(applied_.size()),
      time_column_(writer.columns().position({"time", store::Role::about, Dimension::time})),
      step_column_(writer.columns().position({"step", store::Role::about})),
      held_(analyst, recorder, found_) {
    for (Instrument* detector : plan_.detectors) {
        readings_.push_back({.detector = detector, .power = bench.catalog.find(detector, Role::reading)});
    }
}

void PointTaker::start_afresh(Settings baseline) {
    to_restore_ = std::move(baseline);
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
        const std::string& instruction =
            parameter->role == Role::prompt ? std::get<std::string>(value) : parameter->option(value).instruction;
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

Task<> PointTaker::move(const Settings& settings) {
    Settings changes;
    Duration settle;
    for (const Assignment& setting : settings) {
        if (applied_[setting.parameter->index] == setting.value) continue;
        changes.push_back(setting);
        changed_.push_back(setting.parameter);
        settle = std::max(settle, plan_.settle_time(*setting.parameter));
    }
    if (!plan_.approach.empty()) co_await bench_.actuator.apply(plan_.approach_moves(changes, applied_));
    for (const auto& [parameter, value] : changes) applied_[parameter->index] = value;
    co_await bench_.actuator.apply(std::move(changes));
    if (settle > 0_s) co_await sleep_for(settle);
}

Task<> PointTaker::detect(Reading& reading, const Step& step) {
    if (!step.detects) co_return;
    if (reading.detector->parts().camera != nullptr) {
        const int lag = bench_.path && reading.detector == bench_.path->camera ? step.lag : 0;
        reading.frames =
            co_await expose(*reading.detector, step.average, reading.exposure_guess, step.kind != PointKind::dark, lag);
        co_return;
    }
    double mean = 0;
    double spread = 0;
    for (int count = 1; count <= step.average; ++count) {
        double value = NAN;
        try {
            value = std::get<double>(co_await reading.power->read());
        } catch (const drivers::NoReading& why) {
            note_absent(*reading.power, why, step);
        }
        const double deviation = value - mean;
        mean += deviation / count;
        spread += deviation * (value - mean);
        if (std::isnan(mean)) break;
    }
    reading.mean = mean;
    reading.error = std::sqrt(spread / (step.average - 1.0) / step.average);
}

Task<> PointTaker::make_visits(Reading& reading, const Step& step) {
    reading.visited.clear();
    for (const Visit& visit : step.visits) {
        for (const auto& [parameter, value] : visit.settings) parameter->check(value);
        co_await move(visit.settings);
        co_await detect(reading, step);
        reading.visited.push_back(reading.mean);
    }
}

Task<> PointTaker::read(const Parameter& parameter, const Step& step) {
    try {
        found_[parameter.index] = co_await (parameter.write ? read_steadily(parameter) : parameter.read());
        co_await require_homed(parameter);
    } catch (const drivers::NoReading& why) {
        note_absent(parameter, why, step);
        found_[parameter.index] = Value();
    }
}

void PointTaker::note_absent(const Parameter& parameter, const drivers::NoReading& why, const Step& step) {
    // A procedure cannot go on without the reading that it asked for.
    if (&parameter == step.reading) throw Error(why);
    absent_.emplace(&parameter, why);
}

void PointTaker::refuse_long_gaps() {
    std::erase_if(gaps_, [&](const auto& gap) { return !absent_.contains(gap.first); });
    for (const auto& [parameter, why] : absent_) {
        if (++gaps_[parameter] <= longest_gap) continue;
        throw why.about(fmt::format("{} has had no value for {} points", parameter->name, longest_gap));
    }
}

bool PointTaker::was_written(const Parameter& parameter) const {
    return std::ranges::any_of(changed_, [&](const Parameter* other) { return are_set_together(parameter, *other); });
}

/// Dark current grows with the exposure, so a frame needs a dark level taken at its own.
Task<> PointTaker::measure_dark_levels(const Step& step) {
    for (Reading& reading : readings_) {
        if (reading.frames.empty()) continue;
        const Duration exposure = reading.frames.front().exposure;
        const SensorFormat format = reading.detector->parts().camera->format();
        if (step.kind == PointKind::dark) {
            reading.dark_exposure = exposure;
            reading.dark_levels = {};
            reading.dark_levels.add(exposure, levels_over(reading.frames, format).mean);
        }
        if (reading.dark_levels.at(exposure)) continue;
        co_await held_.confirm();
        Step dark = step;
        dark.kind = PointKind::dark;
        make_dark(dark.settings);
        co_await move(dark.settings);
        Reading unlit{.detector = reading.detector, .exposure_guess = reading.exposure_guess};
        const Duration began = monotonic_now();
        co_await detect(unlit, dark);
        co_await bench_.lights.confirm_dark(began);
        reading.dark_levels.add(exposure, levels_over(unlit.frames, format).mean);
    }
}

bool PointTaker::is_visited(const Reading& reading, const Step& step) const {
    return !step.visits.empty() && plan_.classify && reading.detector == &plan_.classify->readout->detector();
}

Task<> PointTaker::retake(int retries) {
    for (; !held_.to_retake.empty(); held_.to_retake.pop_front()) co_await take(Step(held_.to_retake.front()), retries);
}

Task<> PointTaker::take(const Step& step, int retries) {
    if (held_.would_be_disturbed_by(step.settings, applied_)) co_await held_.confirm();
    const auto is_by_hand = [](const Assignment& setting) { return setting.parameter->instrument == nullptr; };
    if (std::ranges::any_of(step.settings, is_by_hand)) co_await consult_operator(step);
    if (!to_restore_.empty()) co_await restore(step);
    changed_.clear();
    absent_.clear();
    co_await move(step.settings);

    const store::Timestamp time = store::wall_clock();
    const Duration began = monotonic_now();
    std::vector<Task<>> tasks;
    tasks.reserve(readings_.size());
    for (Reading& reading : readings_) {
        if (is_visited(reading, step)) {
            co_await make_visits(reading, step);
        } else {
            tasks.push_back(detect(reading, step));
        }
    }
    for (const Parameter* parameter : plan_.readings) tasks.push_back(read(*parameter, step));
    if (step.reading != nullptr) tasks.push_back(read(*step.reading, step));
    if (!tasks.empty()) co_await together(std::move(tasks));

    // After the exposure, so that a read-back also vouches for the time during it.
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
        co_await bench_.lights.confirm_dark(began);
    if (plan_.interleaving.dark_every > 0) co_await measure_dark_levels(step);
    if (!absent_.empty() || !gaps_.empty()) refuse_long_gaps();
    hand_on(step, retries, time);
}

void PointTaker::put_result(store::Point& point, const Parameter& parameter, const Value& value) {
    auto& column = columns_[parameter.index].result;
    if (!column) column = writer_.columns().position({parameter.name, store::Role::result, parameter.dimension});
    point.put(*column, parameter.cell(value));
}

View PointTaker::view_of(const Step& step) const {
    const OpticalPath& path = *bench_.path;
    std::vector<std::string> lighting;
    for (const auto& [parameter, value] : step.settings) {
        if (parameter->role == Role::exposure || parameter->role == Role::prompt) continue;
        if (is_part_of(path.direction, parameter) || is_part_of(path.device, parameter)) continue;
        if (parameter != path.object && is_part_of(path.object, parameter)) continue;  // Its trim differs by direction.
        lighting.push_back(parameter->name + "=" + parameter->format(value));
    }
    std::ranges::sort(lighting);
    return {path.scene(step.settings), store::content_key(fmt::format("{}", fmt::join(lighting, ";")))};
}

void PointTaker::hand_on(const Step& step, int retries, store::Timestamp time) {
    store::Point point;
    point.cells.reserve(2 + 2 * step.settings.size() + readings_.size());
    point.put(time_column_, time);
    point.put(step_column_, static_cast<double>(step.grid_index));
    if (step.kind != PointKind::measure) {
        point.put(writer_.columns().position({"kind", store::Role::about}),
                  kind_names.at(static_cast<std::size_t>(step.kind)));
    }
    if (retries > 0)
        point.put(writer_.columns().position({"retries", store::Role::about}), static_cast<double>(retries));

    for (const auto& [parameter, why] : absent_) add_fault(writer_, point, why.about("no " + parameter->name).what());

    const Parameter* direction = bench_.path ? bench_.path->direction : nullptr;
    for (const auto& [parameter, value] : step.settings) {
        auto& column = columns_[parameter->index].asked;
        if (!column) column = writer_.columns().position({parameter->name, store::Role::asked, parameter->dimension});
        point.put(*column, parameter->cell(value));
        if (parameter == direction && step.kind != PointKind::measure) continue;
        put_result(point, *parameter, found_[parameter->index]);
    }
    for (const Parameter* parameter : plan_.readings) put_result(point, *parameter, found_[parameter->index]);

    if (step.reading != nullptr) put_result(point, *step.reading, found_[step.reading->index]);

    std::optional<View> view;
    if (plan_.compare && step.kind != PointKind::dark) view = view_of(step);
    if (plan_.classify && step.kind == PointKind::measure) view = View{.sample = plan_.sample_of(step)};
    std::vector<Capture> captures;
    Duration analysis;
    for (Reading& reading : readings_) {
        if (!step.detects) break;
        const drivers::Parts& parts = reading.detector->parts();
        if (parts.camera != nullptr) {
            const Duration exposure = reading.frames.front().exposure;
            if (const auto level = reading.dark_levels.at(exposure); level && exposure != reading.dark_exposure)
                point.put(writer_.columns().position({dark_level_name(reading.detector->name()), store::Role::about}),
                          *level);
            captures.push_back({reading.detector->name(), parts.camera->format(), std::move(reading.frames)});
            analysis += parts.camera->analysis_time();
            continue;
        }
        if (is_visited(reading, step) && view && view->sample) {
            for (std::size_t index = 0; index < step.visits.size(); ++index) {
                const std::string name = reading.power->name + "@" + step.visits[index].name;
                point.put(writer_.columns().position({name, store::Role::result, Dimension::power}),
                          cell_of(reading.visited[index]));
            }
            if (!absent_.contains(reading.power)) view->sample->readings = reading.visited;
            continue;
        }
        put_result(point, *reading.power, std::isnan(reading.mean) ? Value() : reading.mean);
        if (step.average > 1) {
            point.put(
                writer_.columns().position({reading.power->name + "_error", store::Role::result, Dimension::power}),
                cell_of(reading.error));
        }
        analysis += parts.meter->analysis_time();
    }
    held_.add(step, {std::move(point), std::move(captures), std::move(view), analysis});
}

}  // namespace lightbench::daemon
