#include <fmt/format.h>

#include <cmath>
#include <future>
#include <span>

#include "clients/cli/interrupt.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/program/patterns.hpp"
#include "clients/cli/program/stop.hpp"
#include "clients/cli/session.hpp"
#include "lightbench/v1/bench.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

using Bench = v1::Bench::Stub;

struct Arguments {
    std::vector<std::string> words;
    std::string device;
    bool force = false;
};

std::string takes(const v1::Parameter& parameter) {
    if (!parameter.settable()) return "(read only)";
    std::vector<std::string> parts(parameter.choices().begin(), parameter.choices().end());
    if (parameter.numeric()) {
        const auto end = [&](double limit) {
            return std::isinf(limit) ? "any" : shown(parameter.name(), limit, parameter.unit());
        };
        parts.insert(parts.begin(), std::isinf(parameter.low()) && std::isinf(parameter.high())
                                        ? "any"
                                        : end(parameter.low()) + " to " + end(parameter.high()));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

void list_devices(const Options& options) {
    const v1::DeviceList list = Session(options).call(&Bench::ListDevices);
    std::vector<std::vector<std::string>> rows{{"DEVICE", "DRIVER", "MODEL", "SERIAL", "LINK"}};
    for (const v1::Device& device : list.devices()) {
        rows.push_back(
            {device.name(), device.driver(), device.model(), device.serial(), device.connected() ? "good" : "lost"});
    }
    print_table(rows);
    rows = {{}, {"PARAMETER", "TAKES"}};
    for (const v1::Parameter& parameter : list.parameters()) rows.push_back({parameter.name(), takes(parameter)});
    for (const v1::Device& device : list.devices()) {
        for (const std::string& channel : device.channels()) {
            if (std::ranges::count(list.parameters(), channel, &v1::Parameter::name) == 0)
                rows.push_back({channel, "(an array: 'lightbench acquire " + device.name() + "' reads it)"});
        }
    }
    print_table(rows);
}

/// The runs that are queued, and yet will not start by themselves. Empty if there are none.
std::string held_runs(const Session& session) {
    constexpr std::size_t most_named = 5;
    v1::Search search;
    search.set_status("queued");
    std::vector<std::int64_t> held;
    try {
        session.stream(&v1::Store::Stub::ListRuns, search, [&](const v1::Run& run) { held.push_back(run.run()); });
    } catch (const Error& error) {
        // A store that cannot be read must not hide the state of the light.
        return "unknown, as " + error.problem();
    }
    // Asked afterwards, so that a run which has started meanwhile is not taken for held.
    const v1::BenchStatus status = session.call(&Bench::Status);
    std::erase_if(held,
                  [&](std::int64_t run) { return run == status.run() || std::ranges::count(status.queue(), run) > 0; });
    if (held.empty()) return "";
    if (held.size() == 1) return fmt::format("run {0} is held. 'lightbench resume {0}' releases it", held.front());
    return fmt::format("{} runs are held ({}{}). 'lightbench resume {}' releases them, starting with that one",
                       held.size(), fmt::join(std::span(held).first(std::min(held.size(), most_named)), ", "),
                       held.size() > most_named ? ", ..." : "", held.front());
}

void show_status(const Options& options) {
    const Session session(options);
    if (session.owns_daemon() && options.bench.empty()) {
        fmt::print("No daemon serves {}.\n", options.data.string());
        if (const std::string held = held_runs(session); !held.empty()) print_table({{"queue", held}});
        return refuse_light_left_in(options.data);
    }
    const v1::BenchStatus status = session.call(&Bench::Status);
    const bool knows_light = !status.bench_path().empty() && switches_light(session);
    const char* light = status.light_may_be_on() ? "ON" : "off";
    const auto or_none = [](const std::string& text) { return text.empty() ? "none" : text; };
    const std::string held = held_runs(session);
    const std::string queue = fmt::format("{}{}{}", fmt::join(status.queue(), ", "),
                                          status.queue().empty() || held.empty() ? "" : "; ", held);
    print_table({{"daemon", fmt::format("{}, process {}", status.software(), status.process())},
                 {"bench", or_none(status.bench_path()) + (status.is_virtual() ? " (virtual)" : "")},
                 {"light", knows_light ? light : "unknown"},
                 {"control", or_none(status.controller())},
                 {"run", status.run() == 0 ? "none" : std::to_string(status.run())},
                 {"queue", or_none(queue)}});
    if (!status.alarm().empty()) throw Error(Cause::link_lost, status.alarm());
    refuse_light_left_in(options.data);
}

void get(const Options& options, const Arguments& arguments) {
    const Session session(options);
    for (const std::string& name : arguments.words) {
        v1::GetRequest request;
        request.set_parameter(name);
        fmt::print("{}{}\n", arguments.words.size() > 1 ? name + " = " : "",
                   shown(name, session.call(&Bench::Get, request)));
    }
}

/// Prints CSV, in SI units.
void acquire(const Options& options, const std::string& device) {
    v1::DeviceRequest request;
    request.set_device(device);
    std::vector<v1::Trace> traces;
    Session(options).stream(&Bench::Acquire, request, [&](const v1::Trace& piece) {
        if (traces.empty() || traces.back().name() != piece.name()) traces.emplace_back();
        traces.back().MergeFrom(piece);
    });
    std::vector<std::string> headings;
    for (const v1::Trace& trace : traces) {
        headings.push_back(trace.unit().empty() ? trace.name() : fmt::format("{} ({})", trace.name(), trace.unit()));
        if (const auto count = std::ranges::count_if(trace.values(), [](double each) { return std::isinf(each); }))
            fmt::print(stderr, "Warning: {} values of {} are saturated, and are given as inf.\n", count, trace.name());
    }
    fmt::print("{}\n", fmt::join(headings, ","));
    for (int row = 0; row < traces.at(0).values_size(); ++row) {
        for (const v1::Trace& trace : traces)
            fmt::print("{:.12g}{}", trace.values(row), &trace == &traces.back() ? '\n' : ',');
    }
}

/// Reads `x.position 5 um laser.power=30%`: a word that names a parameter starts the next setting.
v1::Settings parse_settings(const std::vector<std::string>& words, const v1::DeviceList& bench) {
    v1::Settings settings;
    std::string* text = nullptr;
    for (const std::string& word : words) {
        const std::string name = word.substr(0, word.find('='));
        const bool is_name =
            std::ranges::count(bench.parameters(), name, &v1::Parameter::name) > 0 ||
            (std::isalpha(static_cast<unsigned char>(word[0])) != 0 && name.find('.') != std::string::npos);
        if (text == nullptr || (is_name && !text->empty())) {
            if (settings.values().contains(name))
                throw Error(Cause::bad_input, name + " is given twice", "Keep one of them");
            text = (*settings.mutable_values())[name].mutable_text();
            *text = word.substr(std::min(word.size(), name.size() + 1));
        } else {
            *text += (text->empty() ? "" : " ") + word;
        }
    }
    return settings;
}

/// Runs a command that may move something. Ctrl-C stops it, and lets go of the bench.
class Holding {
public:
    explicit Holding(const Session& session)
        : session_(session), on_interrupt_([this] {
              try {
                  const bool was_held = session_.call(&Bench::Renew).held();
                  session_.call(&Bench::Release);
                  released_.set_value(was_held);
              } catch (const Error&) {
                  released_.set_exception(std::current_exception());
              }
          }) {}

    /// Renews the lease until Ctrl-C. Returns at once if there is none, since no light was turned on.
    void keep_light_on(bool was_turned_on) {
        const bool held = session_.call(&Bench::Renew).held();
        if (!held && !was_turned_on) return;
        std::fflush(stdout);
        if (held) fmt::print(stderr, "The light stays on until you press Ctrl-C.\n");
        std::future<bool> released = released_.get_future();
        const auto is_released = [&](std::chrono::milliseconds patience) {
            return released.wait_for(patience) == std::future_status::ready;
        };
        while (held && !is_released(std::chrono::seconds(1)) && session_.call(&Bench::Renew).held()) continue;
        // Ctrl-C may have ended the lease a moment ago.
        if (!is_released(std::chrono::milliseconds(200)) || !released.get()) {
            throw Error(Cause::cancelled, "the light was turned off from elsewhere, or its lease lapsed",
                        "'lightbench log' shows which");
        }
        fmt::print(stderr, "The light is off.\n");
    }

private:
    const Session& session_;
    std::promise<bool> released_;  ///< Whether the lease lasted until then.
    OnInterrupt on_interrupt_;
};

bool turns_light_on(const v1::Settings& settings, const v1::DeviceList& bench) {
    return std::ranges::any_of(bench.devices(), [&](const v1::Device& device) {
        if (std::ranges::count(device.kinds(), "gate") == 0) return false;
        const auto is_on = [&](const char* kind, const char* gate) {
            const auto found = settings.values().find(device.name() + gate);
            return std::ranges::count(device.kinds(), kind) > 0 && found != settings.values().end() &&
                   found->second.text() == "on";
        };
        return is_on("source", ".emission") || is_on("shutter", ".open") || is_on("filter", ".output");
    });
}

void set(const Options& options, const Arguments& arguments) {
    const Session session(options);
    const v1::DeviceList bench = session.call(&Bench::ListDevices);
    v1::Settings settings = parse_settings(arguments.words, bench);
    const std::vector<v1::ShowRequest> patterns = take_patterns(settings, bench);
    const bool held_already = session.call(&Bench::Renew).held();
    Holding holding(session);
    for (const v1::ShowRequest& pattern : patterns) session.call(&Bench::Show, pattern);
    const v1::Settings found = session.call(&Bench::Set, settings);
    for (const auto& [name, value] : std::map<std::string, v1::Value>(found.values().begin(), found.values().end())) {
        fmt::print("{} = {}\n", name, shown(name, value));
    }
    if (!held_already) holding.keep_light_on(turns_light_on(found, bench));
}

void home(const Options& options, const Arguments& arguments) {
    const Session session(options);
    v1::HomeRequest request;
    request.mutable_names()->Add(arguments.words.begin(), arguments.words.end());
    request.set_force(arguments.force);
    const Holding holding(session);
    session.call(&Bench::Home, request);
}

}  // namespace

void add_bench_commands(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    add_stop(root, options);
    root.add("status", "Show the light, who has control, and the queue").does([&options] { show_status(options); });
    root.add("devices", "List the devices and their parameters").does([&options] { list_devices(options); });
    root.add("get", "Read parameters")
        .required("parameter", given->words, "Such as polarizer.angle")
        .does([&options, given] { get(options, *given); });
    root.add("acquire", "Print one spectrum or trace as CSV, and store nothing")
        .required("device", given->device, "A spectrometer or a scope")
        .does([&options, given] { acquire(options, given->device); });
    root.add("set", "Set parameters. Light that it turns on stays on until Ctrl-C")
        .required("setting", given->words, "Such as: polarizer.angle 15 deg laser.power 30 %")
        .does([&options, given] { set(options, *given); });
    root.add("home", "Home axes")
        .optional("name", given->words, "Devices or axes (default: every axis that is not homed)")
        .flag("--force", given->force, "Even where homing could enter a keep-out zone")
        .does([&options, given] { home(options, *given); });
    root.add("reset-interlock", "Reset a source's interlock. The light stays off")
        .required("device", given->device, "The source")
        .does([&options, given] {
            v1::DeviceRequest request;
            request.set_device(given->device);
            Session(options).call(&Bench::ResetInterlock, request);
        });
}

}  // namespace lightbench::cli
