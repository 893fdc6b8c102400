#include "sim/bench/emulator.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/bench/emulators/dlpc900.hpp"
#include "sim/bench/emulators/emulators.hpp"

namespace lightbench::virtual_bench {

void Emulator::set(const std::string& key, const std::string&) {
    throw Error(Cause::bad_input, "this instrument has no \"" + key + "\" to set", "See docs/virtual-bench.md");
}

void Emulator::power_cycle() {
    throw Error(Cause::bad_input, "this emulator cannot be switched off", "See docs/virtual-bench.md");
}

void Emulator::attach(int, Emulator&) {
    throw Error(Cause::bad_input, "this is not a GPIB adapter", "Name an instrument with 'emulate: prologix'");
}

void Emulator::note_light(bool lit, std::string_view why) {
    if (std::exchange(lit_, lit) != lit) log(lit ? "light_on" : "light_off", why);
}

const Emulator& with_axes(std::size_t axes, const yaml::Node& name, const Instruments& instruments) {
    const Emulator& instrument = instruments(name);
    if (instrument.positions().size() == axes) return instrument;
    name.fail(fmt::format("this needs {} axes, and {} has {}", axes, name.text(), instrument.positions().size()),
              "Name another instrument");
}

const yaml::Node& allow_instrument_keys(const yaml::Node& options, std::vector<std::string> keys) {
    keys.insert(keys.end(), {"emulate", "serial", "tcp", "latency", "behind", "gpib"});
    return options.allow_keys(keys);
}

std::size_t choose(const std::string& value, const std::vector<std::string>& words) {
    const auto found = std::ranges::find(words, value);
    if (found == words.end()) throw Error(Cause::bad_input, "\"" + value + "\" is unknown", suggest(value, words));
    return found - words.begin();
}

std::unique_ptr<Emulator> make_emulator(const yaml::Node& options, Wiring wiring) {
    using Maker = std::unique_ptr<Emulator> (*)(const yaml::Node&, Wiring);
    static const std::map<std::string, Maker> makers{
        {"ando-aq4321", make_aq4321},
        {"crystal-technology-aotf", make_crystal_technology},
        {"fianium-whitelase", make_fianium},
        {"newport-1830c", make_1830c},
        {"newport-1830r", make_1830r},
        {"nkt-compact", make_superk},
        {"nkt-select", make_superk},
        {"nkt-superk", make_superk},
        {"nkt-varia", make_superk},
        {"prologix", make_prologix},
        {"scpi", make_diode},
        {"scpi-source", make_diode},
        {"thorlabs-bpc303", make_bpc303},
        {"thorlabs-bsc203", make_bsc203},
        {"thorlabs-ell14", make_ell14},
        {"thorlabs-k10cr1", make_k10cr1},
        {"thorlabs-kdc101", make_kdc101},
        {"thorlabs-kpz101", make_kpz101},
        {"thorlabs-ksc101", make_ksc101},
        {"thorlabs-kst101", make_kst101},
        {"thorlabs-lts", make_lts},
        {"thorlabs-mdt693b", make_mdt693b},
        {"thorlabs-mff101", make_mff101},
        {"thorlabs-pm100", make_pm100},
        {"thorlabs-sc10", make_sc10},
        {"ti-dlpc900", make_dlpc900},
    };
    std::vector<std::string> names;
    names.reserve(makers.size());
    for (const auto& [name, maker] : makers) names.push_back(name);
    return makers.at(names[options["emulate"].choice(names)])(options, std::move(wiring));
}

}  // namespace lightbench::virtual_bench
