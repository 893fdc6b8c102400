#include "daemon/bench/exposure.hpp"

#include <algorithm>
#include <span>

#include "calibration/camera_region.hpp"
#include "calibration/exposure.hpp"

namespace lightbench::daemon {
namespace {

/// With no light at all, the search would otherwise go on to the camera's longest exposure.
constexpr Duration longest_automatic = 10_s;

/// Judging a large frame would hold the loop up, and with it the heartbeat that the guardian watches.
Task<std::optional<Duration>> better_exposure(Frame frame, SensorFormat format) {
    constexpr std::size_t most_pixels_on_loop = 1'000'000;
    const auto better = std::make_shared<std::optional<Duration>>();
    const std::function<void()> judge = [=] { *better = calibration::better_exposure(frame, format); };
    if (frame.pixels.shape().size() > most_pixels_on_loop) {
        co_await off_loop(judge);
    } else {
        judge();
    }
    co_return *better;
}

}  // namespace

drivers::Range<Duration> automatic_exposures(const Instrument& camera) {
    const Duration shortest = std::max(camera.exposure_limits.low, 1_us);
    return {shortest, std::max(shortest, std::min(camera.exposure_limits.high, longest_automatic))};
}

Task<std::vector<Frame>> expose(Instrument& camera, int count, Duration& guess, bool search, int lag,
                                std::optional<SensorFormat> region) {
    drivers::Camera& sensor = *camera.parts().camera;
    const auto [shortest, longest] = automatic_exposures(camera);
    if (guess == 0_s) guess = std::clamp(sensor.usual_exposure(), shortest, longest);
    const auto turn = co_await camera.shots.turn.enter();
    std::vector<Frame> frames;
    for (int tries = 1; std::ssize(frames) < count; ++tries) {
        for (int stale = 0; frames.empty() && stale < lag; ++stale)
            co_await camera.call(sensor.capture(camera.exposure.value_or(guess)));
        const Frame whole = co_await camera.call(sensor.capture(camera.exposure.value_or(guess)));
        Frame frame = region ? calibration::cropped(whole, sensor.format(), *region) : whole;
        if (!camera.exposure && search && frames.empty() && tries < most_exposure_tries) {
            const std::optional<Duration> better = co_await better_exposure(frame, sensor.format());
            const Duration next = std::clamp(better.value_or(guess), shortest, longest);
            if (std::exchange(guess, next) != next) continue;
        }
        camera.shots.newest = whole;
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
