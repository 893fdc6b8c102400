#pragma once

#include <limits>
#include <variant>

#include "common/array_axis.hpp"
#include "common/sensor.hpp"
#include "drivers/task.hpp"

// One small interface per kind of device. In all of them:
//  - A call ends when the instrument has done the thing, has a deadline of its own, and throws Error: `timeout` or
//    `link_lost` where connecting again may help, otherwise `instrument` or `out_of_range`. Nothing is clipped.
//  - Reading asks the instrument; it never echoes the request.
//  - Calls may overlap, and may be cancelled at any co_await. The link stays in step.
namespace lightbench::drivers {

template <class Q>
struct Range {
    Q low;
    Q high;
    bool contains(Q value) const { return value >= low && value <= high; }
};

inline constexpr Range<double> unbounded{-std::numeric_limits<double>::infinity(),
                                         std::numeric_limits<double>::infinity()};

/// How far a read-back may lie from the request: the larger of an amount in SI units, and a share of the request.
struct Tolerance {
    double absolute = 0;
    double relative = 0;
};

/// The instrument answered, but has no value to give this time: it is over range, say, or gave NaN.
class NoReading : public Error {
public:
    explicit NoReading(std::string problem, std::string remedy = {})
        : Error(Cause::instrument, std::move(problem), std::move(remedy)) {}
};

/// A value beyond those of a device's kind, such as a camera's gain or a laser's temperature. In SI units.
struct Setting {
    std::string name;
    Dimension dimension = Dimension::number;
    Range<double> range = unbounded;
    std::function<Task<double>()> read;
    std::function<Task<>(double)> write;  ///< Empty if it can only be read.
    bool is_switch = false;
    std::optional<Tolerance> tolerance;  ///< Left out where the driver does not know how the instrument rounds.
};

/// Whatever makes the bench dark for certain: a source's emission, or a shutter.
class LightGate {
public:
    virtual ~LightGate() = default;
    /// Returns once the instrument confirms it. Turning off goes ahead of every waiting request on the link.
    virtual Task<> set_lit(bool lit) = 0;
    virtual Task<bool> lit() = 0;
    /// Has the instrument go dark after `silence` without `lit()` being called. False if it cannot.
    virtual Task<bool> arm_watchdog(Duration /*silence*/) { co_return false; }
};

struct Interlock {
    bool ok = true;
    std::string cause;
};

class LightSource : public LightGate {
public:
    /// Named "power": a fraction, or watts.
    virtual Setting power() = 0;
    virtual Task<Interlock> interlock() { co_return Interlock(); }
    virtual Task<> reset_interlock() { co_return; }
    /// False for a source that only a shutter makes dark for certain.
    virtual bool goes_dark_on_command() const { return true; }
};

/// Also the wavelength of a tunable laser, as one line.
class TunableFilter {
public:
    virtual ~TunableFilter() = default;
    virtual Range<Length> wavelength_range() const = 0;
    virtual int most_lines() const = 0;
    /// How far a line may read from the wavelength that was asked for.
    virtual Length wavelength_tolerance() const { return 10_pm; }
    /// Every other line goes dark.
    virtual Task<> set_lines(std::vector<SpectralLine> lines) = 0;
    /// Those with an amplitude above zero.
    virtual Task<std::vector<SpectralLine>> lines() = 0;
    /// RF power. Off is dark enough for a dark frame, but never counts as safe.
    virtual Task<> set_passing(bool passing) = 0;
    virtual Task<bool> passing() = 0;
    /// False where every line has its full amplitude, as in a monochromator.
    virtual bool can_dim() const { return true; }
    /// False where it always passes. Then `set_passing` is never called.
    virtual bool can_block() const { return true; }
};

template <class Q>
class Axis {
public:
    virtual ~Axis() = default;
    virtual Range<Q> travel() const = 0;
    /// Expected time of a move, link included.
    virtual Duration move_time(Q distance) const = 0;
    /// Where a move turns round, if the controller takes up backlash by passing the target and coming back.
    virtual Q turning_point(Q /*from*/, Q to) const { return to; }
    /// How far from its target a move may end. No value where the driver cannot know.
    virtual std::optional<Q> tolerance() const { return std::nullopt; }
    /// Refused until the axis is homed.
    virtual Task<> move_to(Q target) = 0;
    virtual Task<Q> position() = 0;
    /// Cancelling `move_to` does not stop the motor; this does.
    virtual Task<> halt() = 0;
    virtual Task<> home() = 0;
    virtual Task<bool> homed() = 0;
};

struct NamedAxis {
    std::string name;  ///< "position" or "angle" where there is one axis; "x", "y", "z" on a stage.
    std::variant<Axis<Length>*, Axis<Angle>*, Axis<Voltage>*> axis;
};

/// What cameras, meters and array detectors share.
class Detector {
public:
    virtual ~Detector() = default;
    /// Expected time of a measurement beyond any exposure that can be set.
    virtual Duration readout_time() const = 0;
    /// Time for which each measurement is to occupy a worker. Ideal devices stand in for an analysis with it.
    virtual Duration analysis_time() const { return {}; }
};

class Camera : public Detector {
public:
    virtual SensorFormat format() const = 0;
    virtual Range<Duration> exposure_range() const = 0;
    /// The exposure asked for when nobody has set one.
    virtual Duration usual_exposure() const { return 10_ms; }
    /// A frame whose exposure began after this call.
    virtual Task<Frame> capture(Duration exposure) = 0;
};

/// One of the things that a meter or an array detector measures, such as a lock-in's "x" or a spectrometer's "counts".
struct Channel {
    std::string name;
    Dimension dimension = Dimension::number;
};

/// A channel that is named after what it measures: "voltage", "temperature", "power" and so on.
Channel channel_of(Dimension dimension);

class Meter : public Detector {
public:
    /// One or more.
    virtual std::vector<Channel> channels() const = 0;
    /// One measurement that began after this call: a number for each channel, in SI units, or NaN where that has none
    /// this time. Where none has, as when the meter is over range, it is a `NoReading`.
    virtual Task<std::vector<double>> read_channels() = 0;
};

/// A meter whose one channel is "power".
class PowerMeter : public Meter {
public:
    virtual Task<Power> measure() = 0;

    std::vector<Channel> channels() const final;
    Task<std::vector<double>> read_channels() final;
};

inline constexpr int longest_array = 1 << 20;

/// What an array detector gives, the same from `connect` on.
struct ArrayFormat {
    ArrayAxis axis;
    std::vector<Channel> channels;  ///< One or more.
    /// No value where there is no exposure to set, as on a scope.
    std::optional<Range<Duration>> exposures;
    Duration usual_exposure;  ///< Asked for when nobody has set one.
};

/// For each channel, a number in SI units at each place on the axis: infinite where the detector is saturated, and NaN
/// where it has none.
using Traces = std::vector<std::vector<double>>;

/// A spectrometer, a scope, or anything else that gives values along an axis of its own.
class ArrayDetector : public Detector {
public:
    virtual const ArrayFormat& array_format() const = 0;
    /// A measurement that began after this call. `exposure` is zero where there is none to set.
    virtual Task<Traces> acquire(Duration exposure) = 0;
};

using Pattern = Array2<std::uint8_t>;  ///< 0 is dark, anything else bright.

class Projector {
public:
    virtual ~Projector() = default;
    virtual Shape shape() const = 0;
    /// Refuses any other shape.
    virtual Task<> show(std::shared_ptr<const Pattern> pattern) = 0;
    /// Whether the mirrors still hold the last pattern that was shown, as far as the instrument can tell.
    virtual Task<bool> showing() { co_return true; }
};

/// What a device is made of. The device owns them all.
struct Parts {
    LightSource* source = nullptr;
    LightGate* shutter = nullptr;
    TunableFilter* filter = nullptr;
    Camera* camera = nullptr;
    Meter* meter = nullptr;
    ArrayDetector* array = nullptr;  ///< Never beside a camera, since a device has one exposure.
    Projector* projector = nullptr;
    std::vector<NamedAxis> axes;
    std::vector<Setting> settings;
};

struct Identity {
    std::string model;
    std::string serial;
    std::string firmware;
};

/// An instrument. Making one does no I/O.
class Device {
public:
    virtual ~Device() = default;
    /// Opens the link, afresh if it was lost, and checks what is there. Nothing moves, and no light comes on.
    virtual Task<Identity> connect() = 0;
    /// Valid once `connect` has succeeded, and the same from then on.
    virtual Parts parts() = 0;
    /// True where no instrument stands behind it: reading takes no time, and nothing that it gives was measured.
    virtual bool is_ideal() const { return false; }
};

}  // namespace lightbench::drivers
