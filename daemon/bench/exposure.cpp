#include "daemon/bench/exposure.hpp"

#include <algorithm>
#include <span>

#include "calibration/exposure.hpp"

namespace lightbench::daemon {
namespace {

/// With no light at all, the search would otherwise go on to the camera's longest exposure.
constexpr Duration longest_automatic = 10_s;

}  // namespace

drivers::Range<Duration> automatic_exposures(const Instrument& camera) {
    const Duration shortest = std::max(camera.exposure_limits.low, 1_us);
    return {shortest, std::max(shortest, std::min(camera.exposure_limits.high, longest_automatic))};
}

Task<std::vector<Frame>> expose(Instrument& camera, int count, Duration& guess, bool search, int lag) {
    drivers::Camera& sensor = *camera.parts().camera;
    const auto [shortest, longest] = automatic_exposures(camera);
    if (guess == 0_s) guess = std::clamp(sensor.usual_exposure(), shortest, longest);
    const auto turn = co_await camera.shots.turn.enter();
    std::vector<Frame> frames;
    for (int tries = 1; std::ssize(frames) < count; ++tries) {
        for (int stale = 0; frames.empty() && stale < lag; ++stale)
            co_await camera.call(sensor.capture(camera.exposure.value_or(guess)));
        Frame frame = co_await camera.call(sensor.capture(camera.exposure.value_or(guess)));
        if (!camera.exposure && search && frames.empty() && tries < most_exposure_tries) {
            const Duration next =
                std::clamp(calibration::better_exposure(frame, sensor.format()).value_or(guess), shortest, longest);
            if (std::exchange(guess, next) != next) continue;
        }
        camera.shots.newest = frame;
        ++camera.shots.taken;
        frames.push_back(std::move(frame));
    }
    co_return frames;
}

Task<std::vector<double>> acquire(Instrument& detector) {
    drivers::ArrayDetector& array = *detector.parts().array;
    drivers::Traces traces = co_await detector.call(array.acquire(detector.exposure.value_or(0_s)));
    const drivers::ArrayFormat& format = array.array_format();
    const auto fits = [&](const std::vector<double>& trace) { return trace.size() == format.axis.values.size(); };
    if (traces.size() != format.channels.size() || !std::ranges::all_of(traces, fits))
        throw Error(Cause::instrument, detector.name() + ": the measurement does not fit its axis", "Check its driver");
    std::vector<double> values = std::move(traces.front());
    for (const std::vector<double>& trace : std::span(traces).subspan(1))
        values.insert(values.end(), trace.begin(), trace.end());
    co_return values;
}

}  // namespace lightbench::daemon
