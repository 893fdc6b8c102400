#include "daemon/plan/flight/pass.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <boost/asio/this_coro.hpp>
#include <cmath>
#include <numbers>

#include "common/quantile.hpp"
#include "daemon/plan/backlash.hpp"
#include "daemon/plan/flight/track.hpp"
#include "drivers/motor.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration delivery_interval = 500_ms;
constexpr Duration longest_pause_between_fixes = 50_ms;
constexpr double fixes_a_point = 10;
/// Of the spacing. It lets a place count as reached where the axis rests a count short of it.
constexpr double near_enough = 0.005;
constexpr DataSize most_waiting = 256_MB;

/// When a probe was called.
struct Call {
    Duration began;
    Duration taken;
};

/// A point whose position is not yet known.
struct Sample {
    TimedPoint point;
    std::vector<Call> calls;  ///< By probe.
};

/// Three tasks move the axis, follow it and call the probes, while the caller's own passes the points on. They share
/// this, since a task can outlive the one that cancelled it.
class Flying : public std::enable_shared_from_this<Flying> {
public:
    Flying(const Executor& executor, Bench& bench, const Plan& plan, Pass pass)
        : bench_(bench),
          plan_(plan),
          pass_(std::move(pass)),
          axis_(*pass_.axis),
          heading_(std::copysign(1.0, pass_.spacing)),
          play_(play_of(plan, axis_)),
          had_slack_(axis_.motion.motor->has_slack()),
          changed_(executor),
          quickest_(pass_.probes.size()) {}

    Task<PassOutcome> run(Pacer::Deliver deliver) {
        co_await take_fix();
        const Executor executor = co_await boost::asio::this_coro::executor;
        const Job moving(executor, reporting(shared_from_this(), move()));
        const Job following(executor, reporting(shared_from_this(), follow()));
        const Job sampling(executor, reporting(shared_from_this(), sample_all()));
        const absl::Cleanup leaving = [&] {
            for (const Job* job : {&moving, &following, &sampling}) job->cancel();
        };

        PassOutcome outcome;
        std::vector<TimedPoint> located;
        for (Duration due = monotonic_now() + delivery_interval; outcome.delivered < pass_.places.size();) {
            if (failure_) std::rethrow_exception(failure_);
            locate_settled(located);
            if (has_missed_) break;
            if (located_ < pass_.places.size() && (located.empty() || monotonic_now() < due)) {
                co_await changed_.wait();
                continue;
            }
            due = monotonic_now() + delivery_interval;
            const std::size_t count = located.size();
            co_await deliver(std::exchange(located, {}));
            delivered_ = outcome.delivered += count;
        }
        is_over_ = true;
        changed_.notify();
        outcome.mean_speed = mean_speed();
        if (has_missed_) {
            moving.cancel();
            co_await bench_.actuator.halt(axis_);
            outcome.delivered += located.size();
            co_await deliver(std::move(located));
        }
        for (const Job* job : {&moving, &following, &sampling}) co_await job->result();
        if (failure_) std::rethrow_exception(failure_);
        if (!point_times_.empty()) outcome.usual_point = quantile_of(point_times_, 0.5);
        co_return outcome;
    }

private:
    static Task<> reporting(std::shared_ptr<Flying> self, Task<> task) {
        try {
            co_await std::move(task);
        } catch (...) {
            const bool was_wanted = self->has_missed_ && to_error(std::current_exception()).cause() == Cause::cancelled;
            if (!self->failure_ && !was_wanted) self->failure_ = std::current_exception();
        }
        self->changed_.notify();
    }

    Task<> move() {
        const Settings there{{&axis_, pass_.end}};
        co_await bench_.actuator.apply(there, {&axis_, play_.distance, pass_.speed});
        has_arrived_ = true;
    }

    Task<> take_fix() {
        const Duration asked = monotonic_now();
        double position = std::get<double>(co_await axis_.read());
        if (axis_.dimension == Dimension::angle) {
            // A rotator may count from zero again after each turn.
            const double last = track_.fixes().empty() ? pass_.places.front() : track_.fixes().back().position;
            const double turned = last + std::remainder(position - last, (360_deg).si());
            if (is_on_the_way(turned) || !is_on_the_way(position)) position = turned;
        }
        track_.add({asked, monotonic_now(), position});
        changed_.notify();
    }

    bool is_on_the_way(double position) const {
        if (track_.fixes().empty()) return true;
        const auto [low, high] = std::minmax(track_.fixes().front().position, pass_.end);
        return position >= low - axis_.tolerance.absolute && position <= high + axis_.tolerance.absolute;
    }

    /// Uneven pauses keep the queries out of step with an adapter's latency timer, so that some are answered at once.
    Task<> follow() {
        const Duration longest = std::max(
            axis_.motion.motor->query_time(),
            std::min(1_s * std::abs(pass_.spacing / pass_.speed) / fixes_a_point, longest_pause_between_fixes));
        for (double share = 0; !is_over_; share = std::fmod(share + std::numbers::phi, 1)) {
            co_await sleep_for(longest * share);
            if (!is_over_) co_await take_fix();
        }
    }

    Task<> sample_all() {
        const auto self = shared_from_this();
        for (std::size_t index = 0; index < pass_.places.size() && !is_over_; ++index) {
            // If the store is slow, this misses a place, and the flight begins again from there.
            while (bytes_a_point_ * static_cast<double>(index - delivered_) > most_waiting && !is_over_)
                co_await changed_.wait();
            const auto sample = std::make_shared<Sample>();
            sample->point.readings.resize(plan_.detectors.size());
            sample->calls.resize(pass_.probes.size());
            std::vector<Task<>> calls;
            calls.reserve(pass_.probes.size());
            for (std::size_t probe = 0; probe < pass_.probes.size(); ++probe)
                calls.push_back(call_in_passing(self, probe, pass_.places[index], sample));
            co_await together(std::move(calls));
            if (is_over_) co_return;
            note_cost(*sample);
            samples_.push_back(std::move(*sample));
        }
    }

    /// Returns once the axis will be at `place` after `lead`.
    Task<> await_place(double place, Duration lead) {
        while (!has_arrived_ && !is_over_) {
            const Track::Estimate coming = track_.at(monotonic_now() + lead);
            const double left = (place - coming.position) * heading_;
            if (left <= near_enough * std::abs(pass_.spacing)) co_return;
            const double speed = coming.velocity * heading_;
            co_await changed_.wait(speed > 0 ? std::min(1_s * (left / speed), 1_s) : 1_s);
        }
    }

    static Task<> call_in_passing(std::shared_ptr<Flying> self, std::size_t index, double place,
                                  std::shared_ptr<Sample> sample) {
        const Probe& probe = self->pass_.probes[index];
        std::optional<Duration>& quickest = self->quickest_[index];
        const Duration usual = quickest.value_or(probe.expected);
        co_await self->await_place(place, probe.middle(usual, usual).time);
        if (self->is_over_) co_return;
        if (sample->point.time == store::Timestamp()) sample->point.time = store::wall_clock();
        const Duration began = monotonic_now();
        std::vector<Task<>> tasks;
        tasks.reserve(probe.detectors.size() + 1);
        for (const std::size_t detector : probe.detectors)
            tasks.push_back(measure(*self->plan_.detectors[detector], probe.acquisition, sample, detector));
        if (probe.reading != nullptr) tasks.push_back(read(*probe.reading, sample));
        co_await together(std::move(tasks));
        const Duration taken = monotonic_now() - began;
        sample->calls[index] = {began, taken};
        quickest = std::min(quickest.value_or(taken), taken);
    }

    static Task<> measure(const Detector& detector, Acquisition acquisition, std::shared_ptr<Sample> sample,
                          std::size_t index) {
        co_await detector.take(acquisition, sample->point.readings[index]);
    }

    static Task<> read(const Parameter& parameter, std::shared_ptr<Sample> sample) {
        Value value;
        try {
            value = co_await parameter.read();
        } catch (const drivers::NoReading& why) {
            sample->point.absent.emplace(parameter.name, why);
        }
        sample->point.found.push_back({&parameter, std::move(value)});
    }

    void note_cost(const Sample& sample) {
        const auto end_of = [](const Call& call) { return call.began + call.taken; };
        point_times_.push_back(end_of(std::ranges::max(sample.calls, {}, end_of)) -
                               std::ranges::min(sample.calls, {}, &Call::began).began);
        bytes_a_point_ = {};
        for (std::size_t index = 0; index < plan_.detectors.size(); ++index) {
            if (const auto& format = plan_.detectors[index]->format) {
                const std::size_t pixels = format->shape.size() * sample.point.readings[index].frames.size();
                bytes_a_point_ += DataSize::from_si(static_cast<double>(pixels * (format->floats ? 4 : 2)));
            }
        }
    }

    /// Moves on the samples whose positions are now known, up to the first that missed its place.
    void locate_settled(std::vector<TimedPoint>& located) {
        for (; !samples_.empty(); samples_.pop_front(), ++located_) {
            Sample& sample = samples_.front();
            std::vector<Track::Estimate> places;
            for (std::size_t index = 0; index < pass_.probes.size(); ++index) {
                const Call& call = sample.calls[index];
                const Probe::Offset middle = pass_.probes[index].middle(call.taken, quickest_[index].value());
                if (!track_.is_settled_at(call.began + middle.time)) return;
                Track::Estimate place = track_.at(call.began + middle.time);
                const double timing = std::abs(place.velocity * middle.error.si());
                const double reach = std::abs(pass_.spacing) / 2;
                has_missed_ = std::abs(place.position - pass_.places[located_]) > reach || place.error > reach ||
                              timing > 2 * reach;
                if (has_missed_) return;
                place.error = std::hypot(place.error, timing);
                places.push_back(place);
            }
            put_position(sample.point, places);
            located.push_back(std::move(sample.point));
        }
    }

    void put_position(TimedPoint& point, const std::vector<Track::Estimate>& places) const {
        double position = 0;
        for (const Track::Estimate& place : places) position += place.position / static_cast<double>(places.size());
        double error = 0;
        for (const Track::Estimate& place : places)
            error = std::max(error, std::hypot(place.error, place.position - position));
        const double travelled = std::abs(position - track_.fixes().front().position);
        const double slack = play_.is_calibrated ? play_.distance : axis_.motion.motor->mechanics().backlash;
        if (heading_ < 0 || (had_slack_ && travelled < slack)) error = std::hypot(error, play_.error);
        point.found.push_back({&axis_, position});
        point.extras.emplace_back(error_column(axis_), error);
    }

    /// Between the last fix before the axis left and the first at which it had come as far as it did.
    double mean_speed() const {
        const std::vector<Track::Fix>& fixes = track_.fixes();
        const auto is_away_from = [&](const Track::Fix& rest) {
            return [&](const Track::Fix& fix) {
                return std::abs(fix.position - rest.position) > std::abs(pass_.spacing) / 4;
            };
        };
        const auto left = std::ranges::find_if(fixes, is_away_from(fixes.front()));
        const auto nearing = std::find_if(fixes.rbegin(), fixes.rend(), is_away_from(fixes.back()));
        if (left == fixes.end() || nearing == fixes.rend()) return 0;
        const Track::Fix& first = *(left - 1);
        const Track::Fix& last = *(nearing - 1);
        if (last.answered <= first.answered || !is_on_the_way(last.position)) return 0;
        return std::abs(last.position - first.position) / (last.answered - first.asked).si();
    }

    Bench& bench_;
    const Plan& plan_;
    Pass pass_;
    const Parameter& axis_;
    double heading_;
    Play play_;
    bool had_slack_;

    Signal changed_;
    Track track_;
    std::deque<Sample> samples_;
    std::vector<std::optional<Duration>> quickest_;  ///< By probe.
    std::vector<Duration> point_times_;
    DataSize bytes_a_point_;
    std::size_t located_ = 0;
    std::size_t delivered_ = 0;
    bool has_arrived_ = false;
    bool has_missed_ = false;
    bool is_over_ = false;
    std::exception_ptr failure_;
};

}  // namespace

Task<PassOutcome> fly(Bench& bench, const Plan& plan, Pass pass, Pacer::Deliver deliver) {
    const auto flying =
        std::make_shared<Flying>(co_await boost::asio::this_coro::executor, bench, plan, std::move(pass));
    co_return co_await flying->run(std::move(deliver));
}

}  // namespace lightbench::daemon
