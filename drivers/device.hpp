#pragma once

#include <limits>
#include <variant>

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

/// What cameras and meters share.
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

class PowerMeter : public Detector {
public:
    /// A reading that began after this call. Over range is a `NoReading`.
    virtual Task<Power> measure() = 0;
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
    PowerMeter* meter = nullptr;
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
