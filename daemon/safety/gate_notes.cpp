#include "daemon/safety/gate_notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/bench_registry.hpp"
#include "daemon/bench/endpoints.hpp"
#include "daemon/safety/switch_off.hpp"

namespace lightbench::daemon {
namespace {

std::string place_of(const yaml::Node& options) { return options.get("port", options.get<std::string>("address", "")); }

bool is_emulated(const yaml::Node& options) { return place_of(options).starts_with("virtual:"); }

std::string model_and_serial(const Instrument& instrument) {
    return fmt::format("{:?} {:?}", instrument.identity().model, instrument.identity().serial);
}

void settle_once_off(const Loop& loop, Instrument& instrument, const LightNote& note) {
    const drivers::Parts& parts = instrument.parts();
    // A driver that knows of no light confirms nothing.
    if (note.settled() || (parts.source == nullptr && parts.shutter == nullptr && parts.filter == nullptr)) return;
    try {
        loop.wait(switch_off(instrument));
        note.settle();
    } catch (const Error& error) {
        warn_of_light(error);
    }
}

}  // namespace

std::string identity_of(const Instrument& instrument) {
    const drivers::Identity& found = instrument.identity();
    const yaml::Node& options = instrument.options();
    const bool by_place = found.serial.empty() || is_emulated(options);
    return fmt::format("{} {:?}", model_and_serial(instrument), by_place ? place_of(options) : "");
}

LightNote::Gate gate_in_file(const std::string& device, const yaml::Node& options,
                             const std::filesystem::path& virtual_folder) {
    return {.device = device,
            .bench_path = options.source().path(),
            .bench_text = std::string(options.source().bytes()),
            .virtual_folder = is_emulated(options) ? virtual_folder : ""};
}

std::vector<LightNote> write_notes(const Bench& bench, const std::filesystem::path& data) {
    std::vector<LightNote> notes;
    for (const auto& instrument : bench.instruments()) {
        if (instrument->is_ideal() || !bench.lights.switches(*instrument)) continue;
        LightNote::Gate gate =
            gate_in_file(instrument->name(), instrument->options(), bench.file.context.virtual_folder);
        gate.identity = identity_of(*instrument);
        if (const auto endpoints = endpoints_of(*instrument); !endpoints.empty()) gate.endpoint = endpoints.front();
        notes.push_back(LightNote::write(data, gate));
    }
    return notes;
}

std::vector<LightNote> notes_of_movers(const Bench& bench) {
    std::vector<LightNote> notes;
    for (const auto& instrument : bench.instruments()) {
        if (instrument->is_ideal() || instrument->parts().axes.empty()) continue;
        notes.push_back(LightNote::in_memory(
            gate_in_file(instrument->name(), instrument->options(), bench.file.context.virtual_folder)));
    }
    return notes;
}

void settle_own_instruments(const Loop& loop, const Instruments& instruments, std::span<const LightNote> notes) {
    for (const LightNote& note : notes) {
        for (const auto& instrument : instruments) {
            if (note.gate().identity == identity_of(*instrument)) settle_once_off(loop, *instrument, note);
        }
    }
}

void settle_instruments_taken_over(const Loop& loop, const Instruments& instruments) {
    for (const RegisteredBench& bench : registered_benches()) {
        for (const LightNote& note : notes_left_in(bench.data)) {
            for (const auto& instrument : instruments) {
                // Not the whole identity, as two bench files may spell one address differently.
                if (note.gate().identity.starts_with(model_and_serial(*instrument)) &&
                    std::ranges::count(endpoints_of(*instrument), note.gate().endpoint) > 0)
                    settle_once_off(loop, *instrument, note);
            }
        }
    }
}

}  // namespace lightbench::daemon
