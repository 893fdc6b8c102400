#include "drivers/checkup/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "drivers/checkup/linearity.hpp"

namespace lightbench::drivers {
namespace {

using enum Finding::Outcome;

constexpr int repeated_reads = 20;
constexpr Duration longest_check = 60_s;

Task<std::string> reading_of(Setting setting) {
    const double value = co_await setting.read();
    co_return format_si(value, setting.dimension);
}

Task<std::string> interlock_of(LightSource* source, std::string name) {
    const Interlock interlock = co_await source->interlock();
    if (!interlock.ok)
        throw Error(Cause::instrument, interlock.cause,
                    "Cure that, then run 'lightbench reset-interlock " + name + "'");
    co_return "closed";
}

Task<std::string> darkness_of(LightGate* gate) {
    const bool lit = co_await gate->lit();
    if (lit) throw Error(Cause::busy, "the light is on", "'lightbench stop' turns it off");
    co_return "off";
}

template <class Q>
Task<std::string> homing_of(Axis<Q>* axis, std::string parameter) {
    const bool homed = co_await axis->homed();
    if (!homed)
        throw Error(Cause::instrument, "not homed", "Clear its path, then run 'lightbench home " + parameter + "'");
    const Q position = co_await axis->position();
    co_return "homed, at " + format_named("position", position.si(), position.dimension);
}

Task<std::string> lines_of(TunableFilter* filter) {
    const auto lines = co_await filter->lines();
    const bool passing = co_await filter->passing();
    co_return fmt::format("{} set, {}; {} to {}", lines.size(), passing ? "passing" : "blocked",
                          to_string(filter->wavelength_range().low), to_string(filter->wavelength_range().high));
}

Task<std::string> time_to_darkness(LightGate* gate) {
    const Duration start = monotonic_now();
    co_await gate->set_lit(false);
    const Duration taken = monotonic_now() - start;
    co_await darkness_of(gate);
    co_return fmt::format("confirmed in {:.1f} ms", taken / 1_ms);
}

/// Also shows how long a reply takes.
Task<std::string> steadiness_of(std::function<Task<double>()> read, Dimension dimension) {
    const Duration start = monotonic_now();
    std::vector<double> values;
    for (int count = 0; count < repeated_reads; ++count) {
        const double value = co_await read();
        values.push_back(value);
    }
    const auto [low, high] = std::ranges::minmax(values);
    co_return fmt::format("{} reads from {} to {}, {:.1f} ms each", repeated_reads, format_si(low, dimension),
                          format_si(high, dimension), (monotonic_now() - start) / 1_ms / repeated_reads);
}

/// Writes the value that it has, and reads it back.
Task<std::string> round_trip_of(Setting setting) {
    const double before = co_await setting.read();
    co_await setting.write(before);
    const double after = co_await setting.read();
    if (std::abs(after - before) > 1e-6 * std::abs(before)) {
        throw Error(Cause::instrument, fmt::format("set to {}, it reads {}", format_si(before, setting.dimension),
                                                   format_si(after, setting.dimension)));
    }
    co_return format_si(after, setting.dimension);
}

template <class Q>
Task<double> position_of(Axis<Q>* axis) {
    const Q position = co_await axis->position();
    co_return position.si();
}

template <class Q>
Task<std::string> halting_of(Axis<Q>* axis) {
    co_await axis->halt();
    co_return "confirmed";
}

Task<double> measurement_of(Meter* meter, std::size_t channel) {
    const double value = (co_await meter->read_channels()).at(channel);
    if (std::isnan(value)) throw NoReading("it has no value");
    co_return value;
}

/// Of those that are finite.
template <class Values>
std::string span_of(const Values& values, Dimension dimension) {
    std::vector<double> sound(values.begin(), values.end());
    const auto others = std::erase_if(sound, [](double value) { return !std::isfinite(value); });
    if (sound.empty()) throw NoReading("every value is saturated or absent", "Lower the signal, and check the sensor");
    const auto [low, high] = std::ranges::minmax(sound);
    return fmt::format("from {} to {}{}", format_si(low, dimension), format_si(high, dimension),
                       others > 0 ? fmt::format(" ({} saturated or absent)", others) : "");
}

Task<std::string> frame_of(Camera* camera) {
    const Frame frame = co_await camera->capture(camera->usual_exposure());
    const Dimension dimension = camera->format().floats.value_or(Dimension::number);
    co_return fmt::format("{} x {} pixels {}, in {}", frame.pixels.shape().rows, frame.pixels.shape().columns,
                          frame.pixels.visit([&](const auto& pixels) { return span_of(pixels.values(), dimension); }),
                          to_string(frame.exposure));
}

Task<std::string> traces_of(ArrayDetector* detector) {
    const ArrayFormat& format = detector->array_format();
    const Traces traces = co_await detector->acquire(format.usual_exposure);
    std::string text = fmt::format("{} values of {} {}", format.axis.values.size(), format.axis.name,
                                   span_of(format.axis.values, format.axis.dimension));
    for (std::size_t index = 0; const auto& [name, dimension] : format.channels)
        text += fmt::format("; {} {}", name, span_of(traces[index++], dimension));
    co_return text;
}

Task<std::string> identity_of(Device* device) {
    const Identity identity = co_await device->connect();
    std::string text = identity.model;
    if (!identity.serial.empty()) text += ", serial number " + identity.serial;
    if (!identity.firmware.empty()) text += ", firmware " + identity.firmware;
    co_return text;
}

class Examination {
public:
    explicit Examination(Patient patient) : patient_(std::move(patient)) {}

    Task<> run(bool exercise) {
        co_await check("identity", identity_of(patient_.device));
        if (findings.back().outcome == failed) co_return;
        parts = patient_.device->parts();
        co_await inspect();
        if (exercise) co_await work_out();
    }

    std::vector<Finding> findings;
    Parts parts;

private:
    Task<> check(std::string name, Task<std::string> task) {
        Finding finding{patient_.name, std::move(name)};
        try {
            finding.detail = co_await within(longest_check, "the check", std::move(task));
        } catch (const Error& error) {
            if (error.cause() == Cause::cancelled) throw;
            const bool unreachable =
                error.cause() == Cause::timeout || error.cause() == Cause::link_lost || error.cause() == Cause::busy;
            if (finding.check == "identity" && unreachable) finding.check = "link";
            if (finding.check == "identity" && error.cause() == Cause::denied) finding.check = "permission";
            const bool is_unchecked = finding.check == "linearity" && dynamic_cast<const NoReading*>(&error) != nullptr;
            finding.outcome =
                is_unchecked || (finding.check == "light" && error.cause() == Cause::busy) ? warning : failed;
            finding.detail = error.problem();
            finding.remedy =
                error.remedy().empty() ? "Send us the file that 'lightbench doctor --exercise' writes" : error.remedy();
        }
        findings.push_back(std::move(finding));
    }

    LightGate* gate() const { return parts.source != nullptr ? parts.source : parts.shutter; }
    std::vector<Setting> settings() const {
        std::vector<Setting> all = parts.settings;
        if (parts.source != nullptr) all.push_back(parts.source->power());
        return all;
    }

    Task<> inspect() {
        if (parts.source != nullptr) co_await check("interlock", interlock_of(parts.source, patient_.name));
        if (gate() != nullptr) co_await check("light", darkness_of(gate()));
        if (parts.filter != nullptr) co_await check("lines", lines_of(parts.filter));
        for (const NamedAxis& named : parts.axes) {
            auto task =
                std::visit([&](auto* axis) { return homing_of(axis, patient_.name + "." + named.name); }, named.axis);
            co_await check(named.name, std::move(task));
        }
        for (const Setting& setting : settings()) co_await check(setting.name, reading_of(setting));
    }

    Task<> work_out() {
        if (gate() != nullptr) co_await check("turning off", time_to_darkness(gate()));
        for (const Setting& setting : settings()) {
            co_await check("reading " + setting.name, steadiness_of(setting.read, setting.dimension));
            if (setting.write) co_await check("writing " + setting.name, round_trip_of(setting));
        }
        for (const NamedAxis& named : parts.axes) {
            const auto reading = []<class Q>(Axis<Q>* axis) {
                return steadiness_of([axis] { return position_of(axis); }, Q::dimension);
            };
            auto halting = std::visit([](auto* axis) { return halting_of(axis); }, named.axis);
            co_await check("reading " + named.name, std::visit(reading, named.axis));
            co_await check("halting " + named.name, std::move(halting));
        }
        const std::vector<Channel> channels = parts.meter != nullptr ? parts.meter->channels() : std::vector<Channel>();
        for (std::size_t index = 0; index < channels.size(); ++index) {
            const auto measure = [meter = parts.meter, index] { return measurement_of(meter, index); };
            co_await check(channels.size() == 1 ? "measuring" : "measuring " + channels[index].name,
                           steadiness_of(measure, channels[index].dimension));
        }
        if (parts.array != nullptr) co_await check("capturing", traces_of(parts.array));
        if (parts.camera != nullptr) co_await check("capturing", frame_of(parts.camera));
        if (parts.camera != nullptr && !patient_.device->is_ideal())
            co_await check("linearity", check_linearity(parts.camera));
        co_await check("reconnecting", identity_of(patient_.device));
    }

    Patient patient_;
};

/// Owns the examination, since a cancelled task ends after its caller.
Task<> examine(std::shared_ptr<Examination> examination, bool exercise) { co_await examination->run(exercise); }

}  // namespace

Task<std::vector<Finding>> diagnose(std::vector<Patient> patients, bool exercise) {
    const auto examinations = std::make_shared<std::vector<Examination>>(patients.begin(), patients.end());
    std::vector<Task<>> tasks;
    tasks.reserve(patients.size());
    for (std::size_t index = 0; index < patients.size(); ++index) {
        tasks.push_back(examine(std::shared_ptr<Examination>(examinations, &examinations->at(index)), exercise));
    }
    co_await together(std::move(tasks));

    // A device that cannot be reached may be the shutter.
    const bool may_have_shutter = std::ranges::any_of(*examinations, [](const Examination& each) {
        return each.parts.shutter != nullptr || each.findings.front().outcome == failed;
    });
    std::vector<Finding> findings;
    for (const Examination& each : *examinations) {
        findings.insert(findings.end(), each.findings.begin(), each.findings.end());
        if (each.parts.source != nullptr && !each.parts.source->goes_dark_on_command() && !may_have_shutter) {
            findings.push_back({findings.back().device, "shutter", failed, "no command makes it dark for certain",
                                "Put a shutter after it, and add that to the bench"});
        }
    }
    co_return findings;
}

}  // namespace lightbench::drivers
