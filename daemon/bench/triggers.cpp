#include "daemon/bench/triggers.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration time_between_looks = 2_ms;
constexpr Duration longest_arming = 10_s;
/// After this, a frame that has not come is taken to be lost.
constexpr Duration longest_silence = 1_s;
/// For a camera that says that it is working, and sends no frame.
constexpr Duration longest_stall = 600_s;

Instrument& device_at(const Bench& bench, const std::string& end) {
    if (end.find('.') == std::string::npos)
        throw Error(Cause::bad_input, fmt::format("'{}' names no connector", end),
                    "Write as in dmd.out2: camera.Line1");
    return bench.instrument(end.substr(0, end.find('.')));
}

std::string connector_at(const std::string& end, const std::vector<std::string>& names, std::string_view kind) {
    const std::string device = end.substr(0, end.find('.'));
    const std::string name = end.substr(device.size() + 1);
    if (names.empty()) {
        throw Error(Cause::bad_input, fmt::format("{} has no trigger {}", device, kind),
                    "Wire a projector that plays sequences to a camera that stamps its frames");
    }
    const auto found = std::ranges::find(names, lowered(name), [](const std::string& each) { return lowered(each); });
    if (found != names.end()) return *found;
    throw Error(Cause::bad_input, fmt::format("{} has no trigger {} '{}'", device, kind, name), suggest(name, names));
}

TriggerLine line_between(const Bench& bench, const std::string& from, const std::string& to) {
    Instrument& projector = device_at(bench, from);
    Instrument& camera = device_at(bench, to);
    auto* sequencer = sequencer_of(projector);
    auto* sensor = dynamic_cast<drivers::TriggeredCamera*>(camera.parts().camera);
    const std::vector<std::string> none;
    std::string output = connector_at(from, sequencer != nullptr ? sequencer->trigger_outputs() : none, "output");
    std::string input = connector_at(to, sensor != nullptr ? sensor->trigger_inputs() : none, "input");
    return {projector, *sequencer, std::move(output), camera, *sensor, std::move(input)};
}

/// Waits a moment, and throws if the camera has given up.
Task<> let_run(const Job& stream, const Instrument& camera) {
    if (!co_await stream.wait(time_between_looks)) co_return;
    co_await stream.result();
    throw Error(Cause::link_lost, camera.name() + " stopped waiting for pulses", "Check the program that serves it");
}

}  // namespace

drivers::Sequencer* sequencer_of(const Instrument& instrument) {
    return dynamic_cast<drivers::Sequencer*>(instrument.parts().projector);
}

std::vector<TriggerLine> trigger_lines(const Bench& bench) {
    std::vector<TriggerLine> lines;
    const auto section = bench.file.root.find("triggers");
    if (!section) return lines;
    for (const auto& [from, ends] : section->entries()) {
        for (const yaml::Node& to : ends.one_or_more())
            lines.push_back(to.blame([&] { return line_between(bench, from, to.text()); }));
    }
    return lines;
}

Task<Playing> play(const TriggerLine& line, drivers::PatternSequence sequence, Duration exposure) {
    const std::size_t pulses = sequence.patterns.size();
    const Duration period = sequence.period;
    const Duration length = period * static_cast<double>(pulses);
    sequence.output = line.output;
    co_await line.projector.call(line.sequencer.load(std::move(sequence)));

    const auto turn = co_await line.camera.shots.turn.enter();
    const auto queue = std::make_shared<drivers::FrameQueue>();
    const Job stream(co_await boost::asio::this_coro::executor,
                     line.camera.call(line.sensor.stream(line.input, exposure, queue)));
    const absl::Cleanup disarm = [&] { stream.cancel(); };
    // A camera may first drop some frames, until a new exposure holds.
    for (const Duration deadline = monotonic_now() + longest_arming + 40 * period; !queue->last_heard();) {
        if (monotonic_now() > deadline)
            throw Error(Cause::timeout, line.camera.name() + " does not get ready for pulses", "Check the camera");
        co_await let_run(stream, line.camera);
    }

    Playing playing{.began = store::wall_clock()};
    co_await line.projector.call(line.sequencer.start());
    const Duration due = monotonic_now() + length;
    std::vector<drivers::TimedFrame>& frames = playing.frames;
    const auto is_over = [&] {
        const bool has_last = !frames.empty() && frames.back().time - frames.front().time > length - 1.25 * period;
        return has_last || frames.size() > 2 * pulses || monotonic_now() > due + longest_stall ||
               monotonic_now() > std::max(due, queue->last_heard().value()) + longest_silence + period;
    };
    while (!is_over()) {
        co_await let_run(stream, line.camera);
        std::ranges::move(queue->take(), std::back_inserter(frames));
    }
    playing.ended = store::wall_clock();
    co_await line.projector.call(line.sequencer.finish());
    std::ranges::move(queue->take(), std::back_inserter(frames));
    co_return playing;
}

}  // namespace lightbench::daemon
