#include "sim/bench/bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "common/json.hpp"
#include "common/text.hpp"
#include "sim/bench/chip/chip.hpp"
#include "sim/bench/emulators/meter_head.hpp"
#include "sim/bench/optics/camera.hpp"
#include "sim/bench/optics/spectrometer.hpp"
#include "sim/bench/port.hpp"
#include "sim/bench/slm/slm.hpp"
#include "sim/bench/trigger_line.hpp"

namespace lightbench::virtual_bench {
namespace {

using Json = nlohmann::ordered_json;

const std::string camera_name = "camera";
const std::string spectrometer_name = "spectrometer";
const std::string slm_name = "slm";
const std::string trigger_name = "trigger";
const std::vector<std::string> fault_names{"delay", "split", "drop", "corrupt", "nul", "deaf"};

std::string text_of(const Json& json) { return dumped(json); }

void check_name(const std::string& name, const yaml::Node& entry) {
    const std::vector<std::string> taken{camera_name, "clients", "control", "lock", "pid", "starting"};
    const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
    if (name.empty() || name.size() > 40 || !std::ranges::all_of(name, plain) || std::ranges::count(taken, name) > 0) {
        entry.fail("\"" + name + "\" cannot name a port", "Choose another name, of letters, digits, _ and -");
    }
}

/// An FTDI adapter starts at 16 ms. A driver asks it for 1 ms, by a call that a pseudo-terminal does not pass on.
Duration latency_of(const yaml::Node& entry) {
    const Duration latency = entry.get("latency", entry.get("tcp", false) ? 0_s : 1_ms);
    if (latency < 0_s || latency > 255_ms) entry["latency"].fail("the latency is out of range", "Give 0 to 255 ms");
    return latency;
}

/// A link is never slowed, since drivers have deadlines; and the loop's timers cannot time a much faster one.
double link_scale(double time_factor) { return time_factor < 0.1 ? 0 : std::min(time_factor, 1.0); }

Fault fault_of(Fault::Kind kind, const std::vector<std::string>& arguments) {
    Fault fault{1, 0, kind == Fault::Kind::split ? 0.2_ms : 1_s};
    for (const std::string& argument : arguments) {
        const auto equals = argument.find('=');
        const std::string value = argument.substr(equals + 1);
        const std::size_t key = choose(argument.substr(0, equals), {"count", "chance", "time"});
        if (key == 0) fault.count = std::llround(std::clamp(parse_si(value, Dimension::number), 0.0, 1e15));
        if (key == 1) fault = {0, std::clamp(parse<Fraction>(value).si(), 0.0, 1.0), fault.time};
        if (key == 2) fault.time = std::clamp(parse<Duration>(value), 0_s, 3600_s);
    }
    return fault;
}

}  // namespace

Bench::Bench(Loop& loop, const File& file, std::function<void(const std::string&)> log)
    : loop_(loop), log_(std::move(log)) {
    const yaml::Node root = yaml::Node::parse(file);
    root.allow_keys({"time_factor", "seed", "trace", "instruments", "camera", "spectrometer", "light_path", "chip",
                     "hidden", "triggers", "slm"});
    time_factor_ = root.get("time_factor", 1.0);
    if (time_factor_ < 0 || time_factor_ > 1000)
        root["time_factor"].fail("the time factor is out of range", "Give 0 to 1000");
    if (const auto seed = root.find("seed")) seed_ = seed->integer(0, 1LL << 52);
    for (const auto& [name, entry] : root["instruments"].entries()) {
        check_name(name, entry);
        instruments_[name] = {make_emulator(entry, wiring_of(name)), entry.get("tcp", false), latency_of(entry)};
    }
    for (const auto& [name, entry] : root["instruments"].entries()) {
        if (entry.find("behind") || entry.find("gpib")) put_on_bus(instruments_.at(name), entry);
    }
    if (root.get("trace", false)) loop_.after_each([this] { log_changed_states(); });
    if (root.find("chip")) join_chip(root);
    join_meters(root);
    const Instruments emulators = [this](const yaml::Node& name) -> const Emulator& { return *named(name).emulator; };
    std::map<std::string, std::unique_ptr<Served>> served;
    if (const auto entry = root.find(spectrometer_name)) {
        if (instruments_.contains(spectrometer_name)) entry->fail("an instrument has this name too", "Rename that one");
        served[spectrometer_name] = make_spectrometer(*entry, wiring_of(spectrometer_name), seed_, emulators);
    }
    const Slm* slm = nullptr;
    if (const auto entry = root.find(slm_name)) {
        if (instruments_.contains(slm_name)) entry->fail("an instrument has this name too", "Rename that one");
        if (root.find("light_path") || chip_) entry->fail("the SLM has a light path of its own", "Remove the other");
        auto made = make_slm(*entry, wiring_of(slm_name));
        slm = made.get();
        served[slm_name] = std::move(made);
    }
    if (slm != nullptr || root.find("camera") || (!chip_ && (root.find("light_path") || root.find("hidden")))) {
        auto camera = make_camera(root, wiring_of(camera_name), seed_, emulators, slm);
        camera_ = camera.get();
        served[camera_name] = std::move(camera);
    }
    if (const auto triggers = root.find("triggers")) wire_trigger(*triggers);
    // Only now, so that `named` has offered none of them as an instrument.
    served_ = std::move(served);
}

void Bench::join_chip(const yaml::Node& root) {
    if (root.find("light_path")) root["chip"].fail("a bench has either 'light_path' or 'chip'", "Remove one");
    chip_ = std::make_unique<Chip>(
        root, [this](const yaml::Node& name) -> const Emulator& { return *named(name).emulator; }, seed_);
    const yaml::Node name = root["chip"]["meter"];
    auto* meter = dynamic_cast<WithMeterHead*>(named(name).emulator.get());
    if (meter == nullptr) name.fail(name.text() + " is not a power meter", "Name another instrument");
    meter->head().connect([this] { return chip_->read_meter(); });
}

void Bench::join_meters(const yaml::Node& root) {
    for (const auto& [name, entry] : root["instruments"].entries()) {
        if (auto* meter = dynamic_cast<WithMeterHead*>(instruments_.at(name).emulator.get()))
            meter->head().shade(entry,
                                [this](const yaml::Node& axis) -> const Emulator& { return *named(axis).emulator; });
    }
}

void Bench::wire_trigger(const yaml::Node& triggers) {
    for (const auto& [from, to] : triggers.entries()) {
        if (trigger_ || camera_ == nullptr || to.text() != camera_name + ".in" || instruments_.contains(trigger_name))
            to.fail("there can be one trigger line, and it goes to the camera", "Write as in dmd.out2: camera.in");
        const auto found = instruments_.find(from.substr(0, from.find('.')));
        auto* source = found != instruments_.end() ? dynamic_cast<PulseSource*>(found->second.emulator.get()) : nullptr;
        if (source == nullptr) to.fail(from + " is no trigger output", "Name one of a DMD, as in dmd.out2");
        const std::size_t output = to.blame([&] { return choose(from.substr(from.find('.') + 1), source->outputs()); });
        trigger_ = std::make_unique<TriggerLine>(*source, output, seed_);
        camera_->listen_to(*trigger_);
    }
}

Bench::Instrument& Bench::named(const yaml::Node& name) {
    const auto all = names();
    return instruments_.at(all[name.choice(all)]);
}

void Bench::put_on_bus(Instrument& instrument, const yaml::Node& entry) {
    if (lowered(entry["emulate"].text()) == "prologix")
        entry.fail("an adapter cannot be on a bus", "Remove 'behind' and 'gpib'");
    instrument.adapter = &named(entry["behind"]);
    instrument.gpib_address = static_cast<int>(entry["gpib"].integer(0, 30));
    entry["behind"].blame([&] { instrument.adapter->emulator->attach(instrument.gpib_address, *instrument.emulator); });
}

Bench::~Bench() = default;

Wiring Bench::wiring_of(const std::string& name) {
    const auto send = [this, name](std::string reply) {
        const Instrument& own = instruments_.at(name);
        own.adapter != nullptr ? own.adapter->emulator->hold_reply(own.gpib_address, reply)
                               : own.port->send(std::move(reply));
    };
    const auto log = [this, name](std::string_view event, std::string_view detail) {
        log_(text_of({{"time", now().si()}, {"instrument", name}, {"event", event}, {"detail", detail}}));
    };
    return {loop_, time_factor_, send, log};
}

void Bench::open(const std::filesystem::path& folder) {
    std::uint64_t seed = seed_;
    for (auto& [name, instrument] : instruments_) {
        if (instrument.adapter != nullptr) continue;
        const auto breach = [log = wiring_of(name).log](std::string_view rule) { log("breach", rule); };
        instrument.port = std::make_unique<Port>(loop_, *instrument.emulator, instrument.tcp,
                                                 LinkTiming{link_scale(time_factor_), instrument.latency},
                                                 folder.empty() ? folder : folder / name, ++seed, breach);
    }
    for (const auto& [name, detector] : served_) detector->serve(folder / name);
}

const std::string& Bench::port_of(const std::string& name) const { return instruments_.at(name).cable().name(); }

std::vector<std::string> Bench::names() const {
    std::vector<std::string> names;
    names.reserve(instruments_.size() + served_.size());
    for (const auto& [name, instrument] : instruments_) names.push_back(name);
    for (const auto& [name, detector] : served_) names.push_back(name);
    if (trigger_) names.push_back(trigger_name);
    return names;
}

Emulator::State Bench::state_of(const std::string& name) const {
    if (served_.contains(name)) return served_.at(name)->state();
    if (trigger_ && name == trigger_name) return trigger_->state();
    Emulator::State state = instruments_.at(name).emulator->state();
    state["faults"] = static_cast<double>(instruments_.at(name).cable().struck());
    state["touches"] = instruments_.at(name).touches;
    return state;
}

void Bench::log_changed_states() {
    for (const std::string& name : names()) {
        const Emulator::State state = state_of(name);
        if (std::exchange(logged_states_[name], state) == state) continue;
        log_(text_of({{"time", now().si()}, {"instrument", name}, {"event", "state"}, {"detail", state}}));
    }
}

std::string Bench::command(const std::string& line) {
    std::istringstream stream(line);
    std::string verb;
    std::string name;
    stream >> verb >> name;
    const std::vector<std::string> arguments{std::istream_iterator<std::string>(stream), {}};
    try {
        if (verb == "hidden" && chip_) return text_of(chip_->hidden().stated);
        if (verb == "hidden") return text_of(camera_ != nullptr ? Json(camera_->hidden_errors()) : Json::object());
        if (verb == "state" && name.empty()) {
            Json all = Json::object();
            for (const std::string& each : names()) all[each] = state_of(each);
            return text_of(all);
        }
        if (verb == "operator") {
            const std::string choice = fmt::format("{}", fmt::join(arguments, " "));
            if (name == "task" && camera_ != nullptr) camera_->put_in(choice);
            wiring_of("operator").log("control", line);
            return text_of({{"time", now().si()}});
        }
        choose(name, names());
        if (verb == "state") return text_of(state_of(name));
        if (verb == "port" && instruments_.contains(name)) return text_of({{"port", port_of(name)}});
        const Duration time = now();
        act(verb, name, arguments);
        wiring_of(name).log("control", line);
        return text_of({{"time", time.si()}});
    } catch (const std::exception& error) {
        return text_of({{"error", error.what()}});
    }
}

void Bench::act(const std::string& verb, const std::string& name, const std::vector<std::string>& arguments) {
    if (verb == "set" && arguments.size() != 2) throw Error(Cause::bad_input, "set needs a name, a key and a value");
    if (trigger_ && name == trigger_name) return trigger_->act(verb, fault_of(Fault::Kind::drop, arguments));
    if (served_.contains(name)) {
        Served& detector = *served_.at(name);
        choose(verb, {"set", "hang", "heal", "unplug", "replug"});
        if (verb == "set") return detector.set(arguments[0], choose(arguments[1], {"off", "on"}) == 1);
        return detector.set(verb.ends_with("plug") ? "unplugged" : "hung", verb == "hang" || verb == "unplug");
    }
    Instrument& instrument = instruments_.at(name);
    if (verb == "set" || verb == "cycle") ++instrument.touches;
    if (verb == "cycle") return instrument.emulator->power_cycle();
    if (verb == "set") return instrument.emulator->set(arguments[0], arguments[1]);
    if (verb == "unplug") return instrument.cable().unplug();
    if (verb == "replug") return instrument.cable().plug();
    if (verb == "heal") return instrument.cable().heal();
    if (verb == "mute") return instrument.cable().inject(Fault::Kind::drop, {.chance = 1});
    const auto kind = static_cast<Fault::Kind>(choose(verb, fault_names));
    instrument.cable().inject(kind, fault_of(kind, arguments));
}

}  // namespace lightbench::virtual_bench
