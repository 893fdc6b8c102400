#pragma once

#include <mutex>
#include <span>

#include "drivers/pattern.hpp"

// What a projector and a camera can do besides, where a trigger line joins them. A driver's `Projector` or `Camera`
// also derives from these.
namespace lightbench::drivers {

/// Patterns to play once, each with a trigger pulse. Each is on the mirrors from its pulse until `gap` before the next.
struct PatternSequence {
    static constexpr Duration gap = 250_us;

    std::vector<PlacedPattern> patterns;
    std::string output;
    Duration period;      ///< In whole microseconds.
    bool afresh = false;  ///< Nothing that the projector still has of an earlier sequence is to be relied on.
};

class Sequencer {
public:
    virtual ~Sequencer() = default;
    /// None if it plays no sequences.
    virtual std::vector<std::string> trigger_outputs() const = 0;
    virtual std::size_t most_patterns() const = 0;
    virtual Range<Duration> period_range() const = 0;
    /// Expected time of `load`, `start` and `finish`. `like_last` is for as many patterns as before, at the same
    /// period. It may be heavy, and any thread may call it.
    virtual Duration load_time(std::span<const PlacedPattern> patterns, bool like_last) const = 0;
    /// Likewise, of `Projector::show`.
    virtual Duration show_time(const PlacedPattern& pattern) const = 0;

    /// No pulse comes between this and `start`.
    virtual Task<> load(PatternSequence sequence) = 0;
    /// Returns without waiting for the end.
    virtual Task<> start() = 0;
    /// Stops it. Throws if the mirrors may not have followed the sequence.
    virtual Task<> finish() = 0;
};

struct TimedFrame {
    Frame frame;
    Duration time;            ///< By the camera's own clock, at the same moment of every exposure.
    std::int64_t number = 0;  ///< By its own counter.
};

/// Carries frames from a driver's thread to the loop.
class FrameQueue {
public:
    /// The camera waits for pulses, or has frames that are still to come.
    void note_working();
    void add(TimedFrame frame);
    std::vector<TimedFrame> take();
    /// When either of the first two was last called. No value until the camera waits for pulses.
    std::optional<Duration> last_heard() const;

private:
    mutable std::mutex mutex_;
    std::vector<TimedFrame> frames_;
    std::optional<Duration> last_heard_;
};

class TriggeredCamera {
public:
    virtual ~TriggeredCamera() = default;
    virtual std::vector<std::string> trigger_inputs() const = 0;
    /// From the end of an exposure until it takes the next pulse.
    virtual Duration recovery_time() const = 0;
    /// Takes a frame at each rising edge until it is cancelled. Damaged frames are left out.
    virtual Task<> stream(std::string input, Duration exposure, std::shared_ptr<FrameQueue> frames) = 0;
};

}  // namespace lightbench::drivers
