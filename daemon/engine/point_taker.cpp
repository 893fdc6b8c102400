#include "daemon/engine/point_taker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/bench/exposure.hpp"
#include "daemon/store/database.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// A parameter that the point did not change is read again when its read-back is this old.
constexpr Duration read_back_life = 1_s;
constexpr Length wavelength_tolerance = 1_nm;
constexpr std::array<const char*, 4> kind_names{"measure", "dark", "reference", "calibration"};

/// A filter that was power-cycled forgets its lines, and every later point would carry the wrong label.
bool has_drifted(const Parameter& parameter, const Value& asked, const Value& found) {
    if (parameter.role == Role::passing) return asked != found;
    if (parameter.role != Role::wavelength) return false;
    const std::vector<double> lines = numbers_in(asked);
    return std::ranges::any_of(numbers_in(found), [&](double line) {
        return std::ranges::none_of(lines,
                                    [&](double other) { return std::abs(line - other) <= wavelength_tolerance.si(); });
    });
}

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
      analyst_(analyst),
      recorder_(recorder),
      ask_(std::move(ask)),
      applied_(bench.catalog.all().size()),
      found_(applied_.size()),
      found_at_(applied_.size()),
      columns_(applied_.size()),
      time_column_(writer.column({"time", store::Role::about, Dimension::time})),
      step_column_(writer.column({"step", store::Role::about})) {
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
        const Value present = co_await setting.parameter->read();
        if (present == setting.value) continue;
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
            co_await expose(*reading.detector, step.average, reading.exposure_guess, step.kind != StepKind::dark, lag);
        co_return;
    }
    double mean = 0;
    double spread = 0;
    for (int count = 1; count <= step.average; ++count) {
        const Value value = co_await reading.power->read();
        const double deviation = std::get<double>(value) - mean;
        mean += deviation / count;
        spread += deviation * (std::get<double>(value) - mean);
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

Task<> PointTaker::read_back(const Parameter& parameter, bool was_set) {
    Value value = co_await parameter.read();
    if (was_set && has_drifted(parameter, applied_[parameter.index], value)) {
        throw Error(Cause::link_lost,
                    fmt::format("{} reads {}, but was set to {}", parameter.name, parameter.format(value),
                                parameter.format(applied_[parameter.index])),
                    "Check that nothing else is commanding it");
    }
    found_[parameter.index] = std::move(value);
}

bool PointTaker::is_visited(const Reading& reading, const Step& step) const {
    return !step.visits.empty() && plan_.classify && reading.detector == &plan_.classify->readout->detector();
}

Task<> PointTaker::take(const Step& step, int retries) {
    const auto is_by_hand = [](const Assignment& setting) { return setting.parameter->instrument == nullptr; };
    if (std::ranges::any_of(step.settings, is_by_hand)) co_await consult_operator(step);
    if (!to_restore_.empty()) co_await restore(step);
    changed_.clear();
    co_await move(step.settings);

    const store::Timestamp time = store::wall_clock();
    const Duration now = monotonic_now();
    std::vector<Task<>> tasks;
    tasks.reserve(readings_.size());
    for (Reading& reading : readings_) {
        if (is_visited(reading, step)) {
            co_await make_visits(reading, step);
        } else {
            tasks.push_back(detect(reading, step));
        }
    }
    bool lit = false;
    for (const auto& [parameter, value] : step.settings) {
        lit = lit || (parameter->role == Role::gate && value == on);
        if (!parameter->read || parameter->role == Role::gate || parameter->role == Role::selector) {
            // Gates are confirmed as they switch and after the exposure, and selectors by what they set.
            found_[parameter->index] = value;
        } else if (std::ranges::count(changed_, parameter) > 0 || now - found_at_[parameter->index] > read_back_life) {
            found_at_[parameter->index] = now;
            if (parameter->instrument->is_ideal()) {
                co_await read_back(*parameter, true);
            } else {
                tasks.push_back(read_back(*parameter, true));
            }
        }
    }
    for (const Parameter* parameter : plan_.readings) tasks.push_back(read_back(*parameter, false));
    if (step.reading != nullptr) tasks.push_back(read_back(*step.reading, false));
    if (!tasks.empty()) co_await together(std::move(tasks));
    if (lit) co_await bench_.lights.confirm_lit();
    hand_on(step, retries, time);
}

void PointTaker::put_result(store::Point& point, const Parameter& parameter, const Value& value) {
    auto& column = columns_[parameter.index].result;
    if (!column) column = writer_.column({parameter.name, store::Role::result, parameter.dimension});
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
    if (step.kind != StepKind::measure) {
        point.put(writer_.column({"kind", store::Role::about}), kind_names.at(static_cast<std::size_t>(step.kind)));
    }
    if (retries > 0) point.put(writer_.column({"retries", store::Role::about}), static_cast<double>(retries));

    const Parameter* direction = bench_.path ? bench_.path->direction : nullptr;
    for (const auto& [parameter, value] : step.settings) {
        auto& column = columns_[parameter->index].asked;
        if (!column) column = writer_.column({parameter->name, store::Role::asked, parameter->dimension});
        point.put(*column, parameter->cell(value));
        if (parameter == direction && step.kind != StepKind::measure) continue;
        put_result(point, *parameter, found_[parameter->index]);
    }
    for (const Parameter* parameter : plan_.readings) put_result(point, *parameter, found_[parameter->index]);

    if (step.reading != nullptr) put_result(point, *step.reading, found_[step.reading->index]);

    std::optional<View> view;
    if (plan_.compare && step.kind != StepKind::dark) view = view_of(step);
    if (plan_.classify && step.kind == StepKind::measure) view = View{.sample = plan_.sample_of(step)};
    std::vector<Capture> captures;
    Duration analysis;
    for (Reading& reading : readings_) {
        if (!step.detects) break;
        const drivers::Parts& parts = reading.detector->parts();
        if (parts.camera != nullptr) {
            captures.push_back({reading.detector->name(), parts.camera->format(), std::move(reading.frames)});
            analysis += parts.camera->analysis_time();
            continue;
        }
        if (is_visited(reading, step) && view && view->sample) {
            for (std::size_t index = 0; index < step.visits.size(); ++index) {
                const std::string name = reading.power->name + "@" + step.visits[index].name;
                point.put(writer_.column({name, store::Role::result, Dimension::power}), reading.visited[index]);
            }
            view->sample->readings = reading.visited;
            continue;
        }
        put_result(point, *reading.power, reading.mean);
        if (step.average > 1) {
            point.put(writer_.column({reading.power->name + "_error", store::Role::result, Dimension::power}),
                      reading.error);
        }
        analysis += parts.meter->analysis_time();
    }
    analyst_.record(recorder_, std::move(point), step.kind, std::move(captures), std::move(view), analysis);
}

}  // namespace lightbench::daemon
