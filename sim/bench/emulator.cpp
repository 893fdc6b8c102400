#include "sim/bench/emulator.hpp"

#include <algorithm>

#include "sim/bench/emulators/emulators.hpp"

namespace lightbench::virtual_bench {

void Emulator::set(const std::string& key, const std::string&) {
    throw Error(Cause::bad_input, "this instrument has no \"" + key + "\" to set", "See docs/virtual-bench.md");
}

void Emulator::note_light(bool lit, std::string_view why) {
    if (std::exchange(lit_, lit) != lit) log(lit ? "light_on" : "light_off", why);
}

const yaml::Node& allow_instrument_keys(const yaml::Node& options, std::vector<std::string> keys) {
    keys.insert(keys.end(), {"emulate", "serial", "tcp"});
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
        {"nkt-select", make_superk},      {"nkt-superk", make_superk},      {"thorlabs-bsc203", make_bsc203},
        {"thorlabs-k10cr1", make_k10cr1}, {"thorlabs-kdc101", make_kdc101},
    };
    std::vector<std::string> names;
    names.reserve(makers.size());
    for (const auto& [name, maker] : makers) names.push_back(name);
    return makers.at(names[options["emulate"].choice(names)])(options, std::move(wiring));
}

}  // namespace lightbench::virtual_bench
