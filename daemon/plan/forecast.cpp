#include "daemon/plan/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// A longer plan's time is scaled up from this many points.
constexpr std::int64_t points_walked = 20'000;
constexpr std::int64_t most_scenes = 100'000;
constexpr std::int64_t most_samples = 1'000'000;

// What the engine and a serial link add; rough, and small beside any real move or exposure.
constexpr Duration time_a_point = 5_us;
constexpr Duration time_a_wait = 150_us;
constexpr Duration time_a_command = 4_ms;
constexpr Duration time_a_stored_pixel = 0.0012_us;
constexpr Duration time_a_compared_line = 70_ms;
constexpr Duration time_a_classified_twin = 15_ms;
constexpr double usual_compression = 1.7;
constexpr int tries_of_auto_exposure = 2;

Duration waited(Duration time) { return time > 0_s ? time + time_a_wait : time; }

bool touches(const Sweep::Entry& entry, const std::function<bool(const Parameter*)>& matters) {
    return std::ranges::any_of(entry.series, [&](const Series& series) {
        return matters(&series.parameter()) || std::ranges::any_of(series.parameter().options, [&](const auto& option) {
                   return std::ranges::any_of(option.settings, matters, &Assignment::parameter);
               });
    });
}

void place(Positions& positions, const Settings& settings) {
    for (const auto& [parameter, value] : settings) {
        if (parameter->role == Role::axis) positions[parameter->index] = std::get<double>(value);
    }
}

/// Finds the point of the grid that is nearest to the zone. The distance is a sum over the entries, so each entry is
/// searched once, by itself, however many points they make together.
void refuse_points_inside(const Plan& plan, const Zone& zone, Positions positions) {
    Sweep::Coordinates at(plan.sweep.entries().size());
    const auto distance = [&] {
        place(positions, plan.bench.catalog.expanded(plan.settings_at(at)));
        return zone.distance(positions);
    };
    Place where{plan.source->path()};
    for (std::size_t level = 0; level < at.size(); ++level) {
        const Sweep::Entry& entry = plan.sweep.entries()[level];
        if (!touches(entry, [&](const Parameter* axis) { return zone.involves(axis); })) continue;
        where = entry.place;
        std::pair<double, std::int64_t> nearest(INFINITY, 0);
        // Past a million values an entry is sampled; each move is checked again before it is made.
        const std::int64_t stride = entry.size / 1'000'000 + 1;
        for (std::int64_t index = 0; index < entry.size + stride - 1; index += stride) {
            at[level] = std::min(index, entry.size - 1);
            nearest = std::min(nearest, {distance(), at[level]});
        }
        at[level] = nearest.second;
    }
    if (distance() == 0) throw zone.refusal(positions, "enter").at(where);
}

/// Follows the bench from point to point, and adds up the cost.
class Walk {
public:
    Walk(const Plan& plan, const Settings& present)
        : plan_(plan), values_(plan.bench.catalog.all().size()), positions_(values_.size()) {
        for (const auto& [parameter, value] : present) values_[parameter->index] = value;
        place(positions_, present);
    }

    const Positions& positions() const { return positions_; }

    void take(const Step& step) {
        Settings changes;
        Duration settle;
        for (const Assignment& setting : step.settings) {
            if (values_[setting.parameter->index] == setting.value && started_) continue;
            changes.push_back(setting);
            settle = std::max(settle, plan_.settle_time(*setting.parameter));
            needs_operator = needs_operator || setting.parameter->role == Role::prompt ||
                             (setting.parameter->role == Role::selector &&
                              !setting.parameter->option(setting.value).instruction.empty());
        }
        bench_time += time_a_point +
                      time_of(plan_.approach_moves(changes, started_ ? values_ : std::vector<Value>(values_.size())));
        bench_time += time_of(changes) + waited(settle) + measure(step);
        bytes += 12.0 + 9.0 * static_cast<double>(2 * step.settings.size() + plan_.detectors.size() +
                                                  plan_.readings.size() + 1);
        for (const Visit& visit : step.visits) {
            Settings moves = visit.settings;
            std::erase_if(moves, [&](const Assignment& move) { return values_[move.parameter->index] == move.value; });
            for (const auto& [parameter, value] : moves) parameter->check(value);
            bench_time += time_of(moves) + (&visit == &step.visits.front() ? 0_s : measure(step));
        }
        started_ = true;
    }

    Duration bench_time;
    Duration worker_time;
    double bytes = 0;
    bool needs_operator = false;

private:
    Duration time_of(const Assignment& change) {
        const Parameter& parameter = *change.parameter;
        const Value before = std::exchange(values_[parameter.index], change.value);
        if (parameter.role != Role::axis) {
            const bool talks = parameter.instrument != nullptr && !parameter.instrument->is_ideal() &&
                               parameter.role != Role::exposure;
            return talks ? time_a_command * static_cast<double>(1 + parameter.most_values) : 0_s;
        }
        if (before == Value())
            throw Error(Cause::instrument, parameter.name + " is not homed", "Run 'lightbench home'");
        parameter.check_move(std::get<double>(before), std::get<double>(change.value));
        return waited(parameter.motion.time(std::abs(std::get<double>(change.value) - std::get<double>(before))));
    }

    Duration time_of(const Settings& changes) {
        Duration longest;
        Settings guarded;
        for (const Assignment& change : changes) {
            if (plan_.bench.keep_out.involves(change.parameter)) {
                guarded.push_back(change);
            } else {
                longest = std::max(longest, time_of(change));
            }
        }
        if (guarded.empty()) return longest;
        Duration legs;
        for (const Settings& leg : plan_.bench.keep_out.route(positions_, guarded)) {
            Duration slowest;
            for (const Assignment& move : leg) slowest = std::max(slowest, time_of(move));
            legs += slowest;
        }
        return std::max(longest, legs);
    }

    Duration measure(const Step& step) {
        Duration longest;
        for (const Instrument* detector : plan_.detectors) {
            const drivers::Camera* camera = detector->parts().camera;
            const drivers::Detector& part =
                camera != nullptr ? static_cast<const drivers::Detector&>(*camera) : *detector->parts().meter;
            Duration each = part.readout_time();
            int count = step.average;
            if (camera != nullptr) {
                const auto* exposure =
                    std::get_if<double>(&values_[plan_.bench.catalog.find(detector, Role::exposure)->index]);
                each += exposure != nullptr ? Duration::from_si(*exposure) : camera->usual_exposure();
                if (exposure == nullptr) count += tries_of_auto_exposure - 1;
                const auto pixels = static_cast<double>(camera->format().shape.size()) * step.average;
                bytes += 2 * pixels / usual_compression;
                worker_time += time_a_stored_pixel * pixels;
            }
            worker_time += part.analysis_time();
            longest = std::max(longest, waited(each) * count);
        }
        if (plan_.classify && plan_.classify->with_twin && step.kind == PointKind::measure)
            worker_time += time_a_classified_twin;
        if (plan_.compare && step.kind == PointKind::measure) {
            const auto lines = static_cast<double>(plan_.bench.path->scene(step.settings).lines.size());
            worker_time += time_a_compared_line * lines;
            bytes += 4 * (1 + 2 * lines) * static_cast<double>(plan_.bench.path->optics.design.input.pixels.size());
        }
        return longest;
    }

    const Plan& plan_;
    std::vector<Value> values_;
    Positions positions_;
    bool started_ = false;
};

/// The ends of each range, and every listed value, with the run-up that an approach adds.
void check_approaches(const Plan& plan) {
    const std::vector<Value> unknown(plan.bench.catalog.all().size());
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        for (const Series& series : entry.series) {
            if (!plan.approach.contains(&series.parameter())) continue;
            const std::int64_t stride = series.size() > 1'000'000 ? series.size() - 1 : 1;
            try {
                for (std::int64_t index = 0; index < series.size(); index += stride) {
                    plan.approach_moves({{&series.parameter(), series[index]}}, unknown);
                }
            } catch (const Error& error) {
                throw error.at(entry.place);
            }
        }
    }
}

Forecast walk_through(const Plan& plan, const Settings& present, std::int64_t first) {
    check_approaches(plan);
    Walk walk(plan, present);
    const Positions start = walk.positions();
    for (const Zone& zone : plan.bench.keep_out.zones()) {
        const auto moves = [&](const Parameter* axis) { return zone.involves(axis); };
        if (std::ranges::any_of(plan.sweep.entries(), [&](const auto& entry) { return touches(entry, moves); })) {
            refuse_points_inside(plan, zone, start);
        }
    }
    Forecast forecast{.points = plan.interleaving.points_for(plan.sweep.size()) - first};
    if (forecast.points <= 0) return forecast;
    const std::int64_t walked = std::min(forecast.points, points_walked);
    Sweep::Coordinates at;
    Duration first_point;
    for (std::int64_t point = 0; point < walked; ++point) {
        const auto [step, kind] = plan.interleaving.locate(first + point);
        plan.sweep.locate(step, at);
        walk.take(plan.make_step(kind, plan.settings_at(at)));
        if (point == 0) first_point = walk.bench_time;
    }
    const double scale = static_cast<double>(forecast.points) / static_cast<double>(walked);
    const double workers = std::max(2U, std::thread::hardware_concurrency());
    const Duration last_analysis = walk.worker_time / static_cast<double>(walked);
    forecast.duration =
        first_point + std::max(walk.bench_time - first_point, walk.worker_time / workers) * scale + last_analysis;
    forecast.disk = DataSize::from_si(walk.bytes * scale);
    forecast.needs_operator = walk.needs_operator;
    return forecast;
}

/// Calls `visit` with a point for each combination of the entries that touch what `matters`.
void for_each_combination(const Plan& plan, const std::function<bool(const Parameter*)>& matters, std::int64_t most,
                          const std::string& too_many, const std::function<void(const Settings&)>& visit) {
    std::vector<std::size_t> levels;
    std::int64_t combinations = 1;
    for (std::size_t level = 0; level < plan.sweep.entries().size(); ++level) {
        if (!touches(plan.sweep.entries()[level], matters)) continue;
        levels.push_back(level);
        combinations *= plan.sweep.entries()[level].size;
    }
    if (combinations > most) throw Error(Cause::too_large, too_many, "Use fewer");
    Sweep::Coordinates at(plan.sweep.entries().size());
    for (std::int64_t combination = 0; combination < combinations; ++combination) {
        std::int64_t rest = combination;
        for (const std::size_t level : levels) {
            at[level] = rest % plan.sweep.entries()[level].size;
            rest /= plan.sweep.entries()[level].size;
        }
        visit(plan.settings_at(at));
    }
}

}  // namespace

Forecast rehearse(const Plan& plan, const Settings& present, std::int64_t first_point) {
    try {
        return walk_through(plan, present, first_point);
    } catch (const Error& error) {
        throw error.at({plan.source->path()});
    }
}

std::vector<calibration::Scene> scenes_of(const Plan& plan) {
    const OpticalPath& path = plan.bench.optical_path();
    const auto matters = [&](const Parameter* parameter) {
        return parameter == path.wavelength || parameter == path.amplitude || parameter == path.direction ||
               parameter == path.device;
    };
    const std::string too_many = "the plan compares over 100,000 settings of the lines";
    std::vector<calibration::Scene> scenes;
    for_each_combination(plan, matters, most_scenes, too_many, [&](const Settings& settings) {
        scenes.push_back(path.scene(plan.make_step(PointKind::measure, settings).settings));
        if (plan.interleaving.reference_every == 0) return;
        scenes.push_back(path.scene(plan.make_step(PointKind::reference, settings).settings));
    });
    return scenes;
}

void for_each_sample(const Plan& plan, const std::function<void(const calibration::Sample&)>& visit) {
    const auto matters = [&](const Parameter* parameter) {
        return parameter->role == Role::picture || parameter->role == Role::wavelength || parameter->name == "task";
    };
    const std::string too_many = "the plan classifies over a million different inputs";
    for_each_combination(plan, matters, most_samples, too_many, [&](const Settings& settings) {
        visit(plan.sample_of(plan.make_step(PointKind::measure, settings)));
    });
}

}  // namespace lightbench::daemon
