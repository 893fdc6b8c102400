#pragma once

#include "drivers/camera/framing.hpp"
#include "drivers/confined.hpp"
#include "drivers/registry.hpp"

namespace lightbench::drivers::camera {

/// The keys that every camera has.
struct Options {
    Options(const DeviceEntry& entry, std::vector<std::string> own_keys);

    Framing framing;
    std::string serial;
    std::optional<int> bits;
    std::optional<double> gain;
    /// Frames that may still show the state before a change.
    int lag = 4;
    /// For a frame, on top of its exposure.
    Duration timeout = 3_s;

    /// The position of the best raw format among those `offered`: of `bits`, or else the deepest, colour before mono.
    /// The first wins among equals.
    std::size_t choose(const std::vector<std::optional<PixelFormat>>& offered) const;
};

struct Description {
    Identity identity;
    Region region;
    PixelFormat pixels;
    Range<Duration> exposures;
    Duration frame_time;  ///< At a short exposure.
    int frames_per_capture = 1;
    bool has_gain = false;
    std::vector<std::string> trigger_inputs;
    Duration recovery_time;  ///< After a triggered exposure.
};

struct Grabbed {
    RawImage pixels;
    Duration exposure;
};

/// Where a camera that waits for pulses puts its frames.
struct PulseListener {
    std::function<void()> armed;
    std::function<void(Grabbed grabbed, Duration time, std::int64_t number)> frame;
};

/// An open camera, through a library whose calls block.
class Grabber {
public:
    virtual ~Grabber() = default;
    virtual Description description() const = 0;
    /// A frame whose exposure began after this call.
    virtual Grabbed grab(Duration exposure, const Abandoned& abandoned) = 0;
    virtual double gain() = 0;
    /// Takes a frame at each pulse on one of its `trigger_inputs`, until that is abandoned.
    virtual void grab_on_pulses(const std::string& input, Duration exposure, const PulseListener& listener,
                                const Abandoned& abandoned);
};

/// Times the wait for one frame in slices, so that a capture which nobody wants ends soon.
class FrameWait {
public:
    FrameWait(Duration limit, const Abandoned& abandoned) : end_(monotonic_now() + limit), abandoned_(abandoned) {}
    /// How long to block next; no value once the time is up. Throws if the capture was abandoned.
    std::optional<Duration> next() const;

private:
    Duration end_;
    const Abandoned& abandoned_;
};

/// Damaged frames are skipped, but no more than this for one capture.
inline constexpr int most_damaged_frames = 12;

/// For a frame that is not what `description` promised.
Error misfit(const Description& description);

using Opener = std::function<std::unique_ptr<Grabber>(const Options& options)>;

/// A camera that calls `open`, off the loop, on every connection.
std::unique_ptr<Device> make_camera(Options options, Opener open);

}  // namespace lightbench::drivers::camera
