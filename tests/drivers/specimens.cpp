#include "tests/drivers/specimens.hpp"

#include <fmt/format.h>

#include <cmath>

#include "sim/bench/emulators/dlpc900.hpp"

namespace lightbench::testing {
namespace {

const std::string declared_source = R"(emission: {read: "OUTP?", write: "OUTP {}"},
    power: {read: "SOUR:POW?", write: "SOUR:POW {}", unit: mW, range: [0 mW, 10 mW]})";

/// Spread over 0 to 1, and far from the step before.
double share_at(int step) { return 0.05 + 0.9 * std::fmod(step * 0.381966, 1.0); }

template <class Q>
void exercise_axis(Rig& rig, const std::string& name, drivers::Axis<Q>& axis, int step) {
    if (!rig.run(axis.homed())) rig.run(axis.home());
    const Q span = axis.travel().high - axis.travel().low;
    const Q target = axis.travel().low + span * share_at(step);
    rig.run(axis.move_to(target));
    constexpr bool volts = std::is_same_v<Q, Voltage>;
    ASSERT_NEAR(rig.state(volts && name != "voltage" ? name + "_voltage" : name), target.si(), span.si() * 2e-5)
        << step;
    ASSERT_NEAR(rig.run(axis.position()).si(), target.si(), span.si() * (volts ? 3e-3 : 2e-5)) << step;
}

void exercise_source(Rig& rig, drivers::LightSource& source, int step) {
    const drivers::Setting power = source.power();
    const double level = std::lerp(power.range.low, power.range.high, share_at(step));
    rig.run(power.write(level));
    if (!rig.run(source.lit())) rig.run(source.set_lit(true));
    ASSERT_NEAR(rig.state("power"), level,
                std::max(0.025 * level, power.tolerance.value_or(drivers::Tolerance()).absolute))
        << step;
    ASSERT_NEAR(rig.run(power.read()), rig.state("power"), 1e-6 * level) << step;
}

void exercise_filter(Rig& rig, drivers::TunableFilter& filter, int step) {
    const Length wavelength = filter.wavelength_range().low + 100_nm * share_at(step);
    // A VARIA has steps of 0.1 nm, and the others of 1 pm.
    const double slack = filter.wavelength_tolerance() == 0.1_nm ? 51e-12 : 1e-12;
    rig.run(filter.set_lines({{wavelength}}));
    ASSERT_NEAR(rig.state("wavelength0"), wavelength.si(), slack) << step;
    const auto lines = rig.run(filter.lines());
    ASSERT_EQ(lines.size(), 1);
    ASSERT_NEAR(lines[0].wavelength.si(), wavelength.si(), slack) << step;
}

void exercise_projector(Rig& rig, drivers::Projector& projector, int step) {
    const auto pattern = std::make_shared<drivers::Pattern>(projector.shape());
    std::fill_n(pattern->data(), std::lround(share_at(step) * static_cast<double>(pattern->size())), std::uint8_t{1});
    rig.run(projector.show(pattern));
    ASSERT_EQ(rig.state("pattern0"), virtual_bench::fingerprint(*pattern)) << step;
}

}  // namespace

std::string Specimen::virtual_bench(const std::string& time_factor) const {
    const std::string instruments =
        on_gpib() ? "bus: {emulate: prologix, tcp: " + std::string(name.ends_with("Tcp") ? "on" : "off") +
                        "}, it: {behind: bus, gpib: 24, emulate: "
                  : "it: {tcp: " + std::string(name.ends_with("Tcp") ? "on" : "off") + ", emulate: ";
    return "{time_factor: " + time_factor + ", instruments: {" + instruments + emulator + "}}}";
}

std::string Specimen::entry(Rig& rig, const std::string& more) const {
    return fmt::format("{{port: \"{}\", driver: {}, {}}}", rig.port(), driver, more);
}

std::vector<Specimen> specimens(int kinds) {
    using enum Specimen::Kind;
    constexpr int projector = meter << 1;
    constexpr int flipper = meter << 2;
    const std::string aotf = "crystal-technology-aotf, band: [400 nm, 700 nm]";
    std::vector<Specimen> all{
        {"Extreme", source, "nkt-superk", "nkt-superk", true},
        {"NktFianiumTcp", source, "nkt-superk, model: fianium", "nkt-superk", true},
        {"Select", filter, "nkt-superk", "nkt-select", true},
        {"Evo", source, "nkt-superk, model: evo", "nkt-superk", true},
        {"Compact", source, "nkt-compact", "nkt-compact", true},
        {"Varia", filter, "nkt-varia", "nkt-varia", true},
        {"WhiteLase", source, "fianium-whitelase", "fianium-whitelase, most_dac: 2000"},
        {"WhiteLaseTerseTcp", source, "fianium-whitelase, terse: on", "fianium-whitelase, most_dac: 4000"},
        {"CrystalTechnology", filter, "crystal-technology-aotf", aotf},
        {"CrystalTechnologyTcp", filter, "crystal-technology-aotf",
         aotf + ", tuning: [353.1, -0.7217, 6.087e-4, -1.848e-7]"},
        {"CrystalTechnologyPromptFirst", filter, "crystal-technology-aotf, prompts_first: on", aotf},
        {"Ando", source | filter, "ando-aq4321", "ando-aq4321, gpib: 24"},
        {"AndoTcp", source | filter, "ando-aq4321", "ando-aq4321, gpib: 24"},
        {"Sc10", shutter, "thorlabs-sc10", "thorlabs-sc10"},
        {"Ksc101", shutter, "thorlabs-ksc101", "thorlabs-ksc101"},
        {"Mff101", flipper, "thorlabs-mff101", "thorlabs-mff101"},
        {"K10cr1", axis, "thorlabs-k10cr1, homed: on", "thorlabs-k10cr1"},
        {"Prm1z8", axis, "thorlabs-kdc101, stage: PRM1Z8, homed: on", "thorlabs-kdc101, stage: PRM1Z8"},
        {"Z825", axis, "thorlabs-kdc101, homed: on", "thorlabs-kdc101, stage: Z825"},
        {"NanoMax300", axis, "thorlabs-bsc203", "thorlabs-bsc203, stage: NanoMax-300"},
        {"NanoMax600", axis, "thorlabs-bsc203, stage: NanoMax-600, homed: on", "thorlabs-bsc203, stage: NanoMax-600"},
        {"Zst225", axis, "thorlabs-kst101", "thorlabs-kst101, stage: ZST225"},
        {"Zfs13", axis, "thorlabs-kst101, stage: ZFS13, homed: on", "thorlabs-kst101, stage: ZFS13"},
        {"Lts300", axis, "thorlabs-lts, stage: LTS300", "thorlabs-lts, stage: LTS300"},
        {"Kpz101", axis, "thorlabs-kpz101", "thorlabs-kpz101"},
        {"Ell14", axis, "thorlabs-ell14", "thorlabs-ell14, pause: 1 ms"},
        {"Bpc303Open", axis, "thorlabs-bpc303", "thorlabs-bpc303"},
        {"Bpc303Closed", axis, "thorlabs-bpc303", "thorlabs-bpc303, loop: closed"},
        {"Mdt693b", axis, "thorlabs-mdt693b", "thorlabs-mdt693b"},
        {"Mdt693bOld", axis, "thorlabs-mdt693b, firmware: 1.05", "thorlabs-mdt693b"},
        {"Dlp6500", projector, "ti-dlpc900", "ti-dlpc900"},
        {"Newport1830c", meter, "newport-1830c", "newport-1830c"},
        {"Newport1830r", meter, "newport-1830r", "newport-1830r"},
        {"Newport1830rGpib", meter, "newport-1830r", "newport-1830r, gpib: 24"},
        {"Pm100", meter, "thorlabs-pm100", "thorlabs-pm100"},
        {"Pm100d2", meter, "thorlabs-pm100, model: PM100D2", "thorlabs-pm100"},
        {"ScpiMeterTcp", meter, "thorlabs-pm100", R"(scpi, meter: {read: "MEAS:POW?", unit: W})"},
        {"ScpiSource", source, "scpi", "scpi-source, " + declared_source},
        {"ScpiSourceGpib", source, "scpi", "scpi-source, gpib: 24, " + declared_source},
    };
    std::erase_if(all, [&](const Specimen& specimen) { return (specimen.kinds & kinds) == 0; });
    return all;
}

void exercise(Rig& rig, const drivers::Parts& parts, int step) {
    if (!parts.axes.empty()) {
        const drivers::NamedAxis& named = parts.axes[step % parts.axes.size()];
        std::visit([&](auto* axis) { exercise_axis(rig, named.name, *axis, step); }, named.axis);
    }
    if (parts.source != nullptr) exercise_source(rig, *parts.source, step);
    if (parts.filter != nullptr) exercise_filter(rig, *parts.filter, step);
    if (parts.projector != nullptr) exercise_projector(rig, *parts.projector, step);
    if (parts.settings.size() == 1 && parts.settings[0].name == "position") {
        rig.run(parts.settings[0].write(2 - step % 2));
        ASSERT_EQ(rig.state("position"), 2 - step % 2) << step;
        ASSERT_EQ(rig.run(parts.settings[0].read()), 2 - step % 2) << step;
    }
    if (parts.shutter != nullptr) {
        const bool open = step % 2 == 0;
        rig.run(parts.shutter->set_lit(open));
        ASSERT_EQ(rig.state("lit"), open) << step;
        ASSERT_EQ(rig.run(parts.shutter->lit()), open) << step;
    }
    if (parts.meter != nullptr) {
        rig.control(fmt::format("set it incident {}mW", share_at(step)));
        ASSERT_NEAR(Power::from_si(rig.run(parts.meter->read_channels()).at(0)) / 1_mW, share_at(step), 1e-4) << step;
    }
}

}  // namespace lightbench::testing
