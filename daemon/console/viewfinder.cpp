#include "daemon/console/viewfinder.hpp"

#include <algorithm>

#include "calibration/exposure.hpp"
#include "daemon/bench/exposure.hpp"

namespace lightbench::daemon::console {
namespace {

constexpr Duration longest_wait = 1_s;
/// How often a viewer gets a run's frames. Each costs processor time that the run may need.
constexpr Duration pace_in_a_run = 200_ms;
/// Any longer, and the view no longer follows a hand.
constexpr Duration longest_automatic = 1_s;
constexpr Duration judging_interval = 300_ms;

Task<> preview(Instrument& camera, Duration guess) {
    co_await camera.connect();
    co_await expose(camera, 1, guess, false);
}

}  // namespace

Instrument& Viewfinder::camera(const std::string& name) const {
    const Bench& bench = daemon_.controller().bench;
    if (!name.empty() && bench.instrument(name).parts().camera == nullptr)
        throw Error(Cause::bad_input, name + " is not a camera", "Name a camera");
    if (!name.empty()) return bench.instrument(name);
    std::vector<Instrument*> cameras;
    for (const auto& instrument : bench.instruments()) {
        if (instrument->parts().camera != nullptr) cameras.push_back(instrument.get());
    }
    if (cameras.empty()) throw Error(Cause::not_found, "the bench has no camera");
    if (cameras.size() > 1) throw Error(Cause::bad_input, "the bench has several cameras", "Name one");
    return *cameras.front();
}

Task<Viewfinder::Shot> Viewfinder::wait_for_shot(Instrument& camera, std::uint64_t after) {
    const Control& control = daemon_.controller().control;
    Instrument::Shots& shots = camera.shots;
    Exposing& exposing = exposing_[&camera];
    const Duration deadline = monotonic_now() + longest_wait;
    if (after == 0 || after > shots.taken) after = control.run() != 0 ? 0 : shots.taken;
    const auto has_come = [&] { return shots.taken > after && shots.newest.pixels; };
    if (control.run() != 0) co_await sleep_for(pace_in_a_run);
    while (!has_come() && monotonic_now() < deadline) {
        if (control.run() != 0) {
            co_await sleep_for(pace_in_a_run);
            continue;
        }
        // Somebody who shortens a long exposure need not sit it out.
        if (std::exchange(exposing.setting, camera.exposure) != camera.exposure && shots.preview)
            shots.preview->cancel();
        if (!shots.preview || shots.preview->done())
            shots.preview.emplace(daemon_.loop.executor(), preview(camera, exposing.guess));
        const Job job = *shots.preview;
        const bool ended = co_await job.wait(deadline - monotonic_now());
        try {
            if (ended) co_await job.result();
        } catch (...) {
            if (to_error(std::current_exception()).cause() != Cause::cancelled) throw;
        }
    }
    Shot shot{.number = after, .run = control.run()};
    if (has_come()) shot = {shots.newest, shots.taken, shot.run};
    co_return shot;
}

Viewfinder::Shot Viewfinder::next_shot(Instrument& camera, std::uint64_t after) {
    Shot shot = daemon_.loop.wait(wait_for_shot(camera, after));
    if (shot.frame.pixels && shot.run == 0) adjust_exposure(camera, shot.frame);
    return shot;
}

/// A step at a time, and off the loop: a whole search would freeze the view.
void Viewfinder::adjust_exposure(Instrument& camera, const Frame& frame) {
    const bool is_due = daemon_.loop.call([&] {
        Duration& judged_at = exposing_[&camera].judged_at;
        if (camera.exposure || monotonic_now() < judged_at + judging_interval) return false;
        judged_at = monotonic_now();
        return true;
    });
    if (!is_due) return;
    const Duration better =
        calibration::better_exposure(frame, camera.parts().camera->format()).value_or(frame.exposure);
    const Duration shortest = std::max(camera.exposure_limits.low, 1_us);
    const Duration longest = std::max(shortest, std::min(camera.exposure_limits.high, longest_automatic));
    daemon_.loop.call([&] { exposing_[&camera].guess = std::clamp(better, shortest, longest); });
}

}  // namespace lightbench::daemon::console
