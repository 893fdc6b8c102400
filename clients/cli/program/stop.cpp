// The command that turns light off, from whichever folder it is typed.
#include "clients/cli/program/stop.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "clients/cli/stop_mark.hpp"
#include "common/bench_registry.hpp"
#include "common/files.hpp"
#include "common/light_note.hpp"
#include "lightbench/v1/bench.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Bench = v1::Bench::Stub;

/// What to tell the user; no value where there was nothing to stop.
using Outcome = std::optional<std::string>;

std::string stop_bench(const Session& session) {
    session.call(&Bench::Stop);
    return switches_light(session) ? "The light is off."
                                   : "This bench has no source or shutter, so turn any light off by hand.";
}

Outcome stop_daemon_of(const fs::path& data) {
    const auto session = Session::join(data);
    if (!session || session->call(&Bench::Status).bench_path().empty()) return std::nullopt;
    guard_notes_left_in(data);
    return stop_bench(*session);
}

Outcome put_out_light_left_in(const fs::path& data) {
    if (notes_left_in(data).empty()) return std::nullopt;
    guard_notes_left_in(data);
    refuse_light_left_in(data);
    return "Its daemon had gone. The light is off.";
}

bool is_same_file(const fs::path& one, const fs::path& other) {
    std::error_code absent;
    return fs::equivalent(one, other, absent);
}

Outcome stop_folder(const fs::path& data) {
    if (Outcome outcome = stop_daemon_of(data)) return outcome;
    const bool is_starting = std::ranges::any_of(registered_benches(), [&](const RegisteredBench& bench) {
        return bench.is_served && is_same_file(bench.data, data);
    });
    if (!is_starting) return put_out_light_left_in(data);
    write_file(stop_mark_in(data), "");
    // It may have begun to serve just before the mark was written.
    if (Outcome outcome = stop_daemon_of(data)) return outcome;
    return put_out_light_left_in(data).value_or("Its daemon is starting or ending, and no waiting command will go on.");
}

/// For a folder with no daemon. The benches are stopped side by side, so that one which hangs holds up no other.
void stop_every_bench(const Options& options) {
    std::map<fs::path, fs::path> benches;
    for (const RegisteredBench& bench : registered_benches()) {
        if (!is_same_file(bench.data, options.data)) benches[bench.data] = bench.bench;
    }
    std::vector<std::pair<std::string, std::future<Outcome>>> stops;
    stops.reserve(benches.size() + 1);
    for (const auto& [data, bench] : benches) {
        stops.emplace_back(fmt::format("{} ({})", data.string(), bench.string()),
                           std::async(std::launch::async, stop_folder, data));
    }
    const bool needs_own_daemon = !options.bench.empty() && std::ranges::none_of(benches, [&](const auto& each) {
        return is_same_file(each.second, options.bench);
    });
    stops.emplace_back("", std::async(std::launch::deferred, [&]() -> Outcome {
                           const Outcome left = stop_folder(options.data);
                           return needs_own_daemon ? stop_bench(Session(options)) : left;
                       }));
    // The deferred one runs on this thread, while the others are under way.
    stops.back().second.wait();

    std::vector<std::string> failures;
    bool stopped_any = false;
    for (auto& [name, stop] : stops) {
        try {
            const Outcome outcome = stop.get();
            if (outcome) fmt::print("Stopped{}{}. {}\n", name.empty() ? "" : " the bench of ", name, *outcome);
            stopped_any = stopped_any || outcome;
        } catch (const Error& error) {
            failures.push_back(name.empty() ? error.what() : name + ": " + error.what());
        }
    }
    if (!failures.empty()) throw std::runtime_error(fmt::format("{}", fmt::join(failures, "\n")));
    if (stopped_any) return;
    throw Error(
        Cause::not_found,
        fmt::format("no daemon serves a bench in {}, and you have no other bench running", options.data.string()),
        "Name the data folder with --data, or the bench file with --bench");
}

/// Returns whether there was any such light.
bool forget_light_left_in(const fs::path& data) {
    const std::vector<LightNote> notes = notes_left_in(data);
    for (const LightNote& note : notes) {
        note.settle();
        if (!note.settled()) throw Error(Cause::denied, data.string() + " belongs to another user", "Run this as them");
        fmt::print("{} counts as off, on your word.\n", note.gate().device);
    }
    return !notes.empty();
}

void stop(const Options& options, bool off_by_hand) {
    const bool forgot = off_by_hand && forget_light_left_in(options.data);
    try {
        if (const Outcome outcome = stop_daemon_of(options.data)) return fmt::print("Stopped. {}\n", *outcome);
    } catch (const Error& error) {
        // A folder that is closed to this user is no reason to leave their own benches on.
        if (error.cause() != Cause::denied) throw;
    }
    if (!forgot) stop_every_bench(options);
}

}  // namespace

bool switches_light(const Session& session) {
    const v1::DeviceList list = session.call(&Bench::ListDevices);
    return std::ranges::any_of(list.devices(),
                               [](const v1::Device& device) { return std::ranges::count(device.kinds(), "gate") > 0; });
}

void refuse_light_left_in(const fs::path& data) {
    const std::vector<LightNote> notes = notes_left_in(data);
    if (!await_settling(notes, 3_s)) throw Error(Cause::link_lost, alarm_about(notes));
}

void put_out_unattended_light(const fs::path& data) {
    std::set<fs::path> folders{data};
    for (const RegisteredBench& bench : registered_benches()) {
        if (!is_same_file(bench.data, data)) folders.insert(bench.data);
    }
    for (const fs::path& folder : folders) guard_notes_left_in(folder);
    await_settling(notes_left_in(data), 1_s);
}

void add_stop(const Command& root, Options& options) {
    const auto off_by_hand = std::make_shared<bool>(false);
    root.add("stop", "Turn all light off, halt motion and abort the run. Anyone may, at any time")
        .flag("--off-by-hand", *off_by_hand, "You have turned off the light that an earlier daemon could not reach")
        .does([&options, off_by_hand] { stop(options, *off_by_hand); });
}

}  // namespace lightbench::cli
