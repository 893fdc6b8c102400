#pragma once

#include <variant>

#include "daemon/bench/instrument.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::drivers {
class Motor;
}

namespace lightbench::daemon {

/// What a projector shows.
struct Picture {
    std::string name;
    std::shared_ptr<const drivers::Pattern> pattern;  ///< Of the mirror array's size, or of its field's.
    std::optional<int> label;

    bool operator==(const Picture&) const = default;
};

/// Numbers are in SI units. A list has two or more.
using Value = std::variant<std::monostate, double, std::string, std::vector<double>, Picture>;

inline const Value on = std::string("on");
inline const Value off = std::string("off");

std::vector<double> numbers_in(const Value& value);
Value value_of(const std::vector<double>& numbers);

struct Parameter;

struct Assignment {
    const Parameter* parameter;
    Value value;
};

using Settings = std::vector<Assignment>;

/// Null if `settings` leave the parameter alone, or it is null.
const Value* find_value(const Settings& settings, const Parameter* parameter);
/// Replaces the parameter's value, or adds it.
void assign(Settings& settings, Assignment assignment);

/// A named value of the bench, such as `polarizer.angle`. Plans, RPCs and the store know the bench by these alone.
struct Parameter {
    enum class Role {
        plain,
        axis,
        speed,  ///< A motor's.
        gate,   ///< A source's emission, or a shutter.
        source_power,
        wavelength,  ///< A filter's.
        amplitude,
        passing,  ///< A filter's RF power.
        exposure,
        gain,              ///< A camera's.
        reading,           ///< A meter's.
        meter_wavelength,  ///< For which a meter converts its current to watts.
        picture,
        selector,  ///< Stands for settings of other parameters.
        prompt,    ///< An instruction for the operator.
    };

    struct Motion {
        std::function<Duration(double distance)> time;
        std::function<Task<>()> halt;
        std::function<Task<>()> home;
        std::function<Task<bool>()> homed;
        /// Where a move turns round. Empty unless the controller takes up backlash by passing the target.
        std::function<double(double from, double to)> turning_point;
        drivers::Range<double> travel = drivers::unbounded;
        drivers::Motor* motor = nullptr;  ///< Null unless its speed can be set.
    };

    /// One choice of a selector.
    struct Option {
        Settings settings;
        std::string instruction;  ///< For the operator, if a person has to act.
    };

    std::string name;
    Role role = Role::plain;
    Dimension dimension = Dimension::number;
    bool numeric = true;
    drivers::Range<double> range = drivers::unbounded;
    std::size_t most_values = 1;
    std::vector<std::string> choices;
    std::function<Task<Value>()> read;
    std::function<Task<>(Value)> write;
    Motion motion;
    std::vector<Option> options;  ///< In the order of `choices`.
    Duration settle;
    Instrument* instrument = nullptr;
    std::size_t index = 0;  ///< Among the bench's parameters.
    drivers::Tolerance tolerance;
    /// What `read` should give now, where that is not just what was written: a filter lists only its lit lines.
    std::function<Value()> should_read;
    /// The last answer of `read_steadily` since it was written. Only the loop touches it.
    mutable Value last_read;
    /// Of an axis: what a calibration adds to every position that the optics' selectors give it. Only the loop touches
    /// it.
    mutable double shift = 0;

    bool settable() const { return write || role == Role::selector || role == Role::prompt; }
    bool is_emission() const { return role == Role::gate && name.ends_with(".emission"); }
    const Option& option(const Value& choice) const;

    /// These refuse a value that `check` would.
    Value parse(std::string_view text) const;
    Value parse(const yaml::Node& node) const;
    Picture picture(std::string label, const Image& image) const;
    Picture picture(std::string label, const File& file) const;
    /// Refuses a value past the limits, and any for a parameter that can only be read.
    void check(const Value& value) const;
    /// Whether an axis would pass its limits on the way between two positions that are within them.
    bool overshoots(double from, double to) const;
    /// The positions to which no move `overshoots`, for a search that goes to and fro.
    drivers::Range<double> free_range() const;
    /// Refuses a move that `overshoots`.
    void check_move(double from, double to) const;

    std::string format(const Value& value) const;
    store::Cell cell(const Value& value) const;
};

/// Whether writing one also writes the other, as with a filter's wavelengths and amplitudes.
inline bool are_set_together(const Parameter& one, const Parameter& other) {
    return &one == &other || (one.should_read && other.should_read && one.instrument == other.instrument);
}

inline constexpr std::string_view overshoot_remedy =
    "A move backwards passes its target by the device's 'backlash': stay that far away, or lower it";

/// The parameters of a connected instrument, with the limits and settle times of its entry in the bench file.
std::vector<Parameter> parameters_of(Instrument& instrument);

}  // namespace lightbench::daemon
