#include "daemon/safety/extinguisher.hpp"

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/bench_registry.hpp"
#include "daemon/folder_lock.hpp"
#include "daemon/log.hpp"
#include "daemon/safety/gate_notes.hpp"
#include "daemon/safety/switch_off.hpp"
#include "daemon/virtual_bench.hpp"
#include "drivers/remote/process.hpp"

namespace lightbench::daemon {
namespace {

using drivers::remote::DriverProcess;

constexpr Duration quick_interval = 50_ms;
constexpr Duration slow_interval = 500_ms;
constexpr Duration slow_after = 60_s;
constexpr int attempts_between_warnings = 1200;
/// A daemon that is restarted at once must not get in the way of the first tries.
constexpr Duration head_start = 1_s;
constexpr Duration longest_loan = 30_s;
constexpr Duration time_to_halt = 3_s;

yaml::Node devices_in(const File& bench) { return yaml::Node::parse(bench)["devices"]; }

/// An emulated instrument ends with its process.
bool has_ended(const LightNote::Gate& gate) {
    return !gate.virtual_folder.empty() && !virtual_bench_runs(gate.virtual_folder);
}

drivers::DeviceEntry entry_of(const LightNote::Gate& gate) {
    const FileSet files({{gate.bench_path, gate.bench_text}}, FileSet::Others::on_disk);
    return {gate.device, devices_in(files.open(gate.bench_path))[gate.device]};
}

Task<> halt_axes(std::shared_ptr<Instrument> instrument) {
    co_await instrument->connect();
    std::vector<Task<>> halts;
    for (const drivers::NamedAxis& named : instrument->parts().axes)
        halts.push_back(instrument->call(std::visit([](auto* axis) { return axis->halt(); }, named.axis)));
    co_await together(std::move(halts));
}

/// The sources and shutters that a bench file has now, but for the devices of `known` that their guardian can reach.
bool turn_off_as_written(const std::filesystem::path& path, const std::filesystem::path& data,
                         std::span<const LightNote> known) {
    const File bench = File::read(std::filesystem::absolute(path));
    // Never destroyed, since the process just exits.
    Extinguisher& extinguisher = *new Extinguisher(data, true);
    Duration longest_start;
    for (const auto& [name, options] : devices_in(bench).entries()) {
        if (!drivers::driver_of({name, options}).gates_light) continue;
        drivers::Context unshared;
        const auto process = DriverProcess::of({name, options}, unshared);
        if (process) longest_start = std::max(longest_start, process->start_timeout());
        const auto is_same = [&](const LightNote& note) {
            return note.gate().device == name && note.gate().bench_text == bench.bytes();
        };
        if (!process && std::ranges::any_of(known, is_same)) continue;
        extinguisher.add(
            LightNote::in_memory(gate_in_file(name, options, std::filesystem::absolute(data) / "virtual")));
    }
    return extinguisher.run(5_s + longest_start);
}

}  // namespace

Extinguisher::Extinguisher(const std::filesystem::path& data, bool first_hand)
    : context_{.executor = loop_.executor(), .take_over = first_hand},
      data_(data),
      first_hand_(first_hand),
      handover_(data) {
    handover_.hold_ports();
}

void Extinguisher::add(LightNote note) {
    Descriptor virtual_bench = hold_virtual_bench(note.gate().virtual_folder);
    targets_.push_back({std::move(note), std::move(virtual_bench)});
}

void Extinguisher::add_mover(LightNote note) { movers_.push_back(std::move(note)); }

std::shared_ptr<Instrument> Extinguisher::instrument_of(const LightNote::Gate& gate) {
    context_.virtual_folder = gate.virtual_folder;
    const drivers::DeviceEntry entry = entry_of(gate);
    // The instrument finds this same object in the context.
    const auto process = DriverProcess::of(entry, context_);
    if (process && !first_hand_) process->forbid_starts();
    return std::make_shared<Instrument>(entry, context_);
}

void Extinguisher::prepare() {
    for (Target& target : targets_) target.prepared = instrument_of(target.note.gate());
    const auto hold_driver = [&](const LightNote& note) {
        const auto process = DriverProcess::of(entry_of(note.gate()), context_);
        if (process && process->hold()) held_drivers_.push_back(process);
    };
    for (const Target& target : targets_) hold_driver(target.note);
    std::ranges::for_each(movers_, hold_driver);
}

void Extinguisher::settle_all() const {
    for (const Target& target : targets_) target.note.settle();
}

bool Extinguisher::all_settled() const {
    return std::ranges::all_of(targets_, [](const Target& target) { return target.note.settled(); });
}

/// The instrument belongs to this task, so its port closes when the task ends.
Task<> Extinguisher::extinguish(Target& target) {
    const LightNote::Gate& gate = target.note.gate();
    for (std::shared_ptr<Instrument> instrument = std::move(target.prepared); !target.note.settled();) {
        try {
            if (has_ended(gate)) break;
            if (!instrument) instrument = instrument_of(gate);
            co_await instrument->connect();
            co_await switch_off(*instrument);
            if (gate.identity.empty() || gate.identity == identity_of(*instrument)) break;
            instrument.reset();
            throw Error(Cause::instrument, "another instrument answers in place of " + gate.device);
        } catch (const Error& error) {
            if (target.attempts % attempts_between_warnings == 1) warn_of_light(error);
        }
        if (target.attempts++ == 1) let_go_of_pipe();
        const bool is_late = monotonic_now() - began_ > slow_after;
        // By now a SIGTERM is no longer the one that ended the daemon.
        if (is_late) std::signal(SIGTERM, SIG_DFL);
        co_await sleep_for(is_late ? slow_interval : quick_interval);
    }
    // A slow disk must not hold up the other gates.
    co_await off_loop([&target] { target.note.settle(); });
}

bool Extinguisher::is_served() const {
    return !handover_.daemon_is_starting() && std::ranges::any_of(registered_benches(), [&](const auto& bench) {
        std::error_code absent;
        return bench.is_served && std::filesystem::equivalent(bench.data, data_, absent);
    });
}

Task<> Extinguisher::halt(LightNote mover) {
    const LightNote::Gate& entry = mover.gate();
    if (mover.settled() || has_ended(entry)) co_return;
    std::string trouble;
    for (const Duration end = monotonic_now() + time_to_halt; monotonic_now() < end;) {
        try {
            // A guardian that was itself frozen can wake to find the next daemon at work. Asking reads the disk, which
            // must not hold up the gates.
            bool is_taken = false;
            co_await off_loop([&] { is_taken = is_served(); });
            if (!is_taken) co_return co_await within(time_to_halt, entry.device, halt_axes(instrument_of(entry)));
        } catch (const Error& error) {
            trouble = error.problem();
        }
        co_await sleep_for(quick_interval);
    }
    if (!trouble.empty()) log_alarm("AN AXIS MAY STILL BE MOVING: stop it by hand. " + trouble);
}

Task<> Extinguisher::try_until(std::function<bool()> must_end) {
    std::vector<Job> jobs;
    jobs.reserve(targets_.size());
    for (Target& target : targets_) jobs.emplace_back(loop_.executor(), extinguish(target));
    std::vector<Job> halts;
    for (LightNote& mover : std::exchange(movers_, {})) halts.emplace_back(loop_.executor(), halt(std::move(mover)));
    for (const Job& job : halts) co_await job.wait(2 * time_to_halt + 1_s);
    // A gate that is still to be turned off holds its own.
    held_drivers_.clear();
    while (!std::ranges::all_of(jobs, &Job::done) && !must_end()) co_await sleep_for(10_ms);
    for (const Job& job : jobs) job.cancel();
    for (const Job& job : jobs) co_await job.wait(1_s);
    // From here on, a port that is locked is in the hands of a daemon.
    context_.take_over = false;
}

bool Extinguisher::run(std::optional<Duration> limit) {
    began_ = monotonic_now();
    const auto is_over = [&] { return all_settled() || (limit && monotonic_now() - began_ > *limit); };
    for (Duration kept_until = began_ + head_start;;) {
        loop_.wait(
            try_until([&] { return is_over() || (monotonic_now() > kept_until && handover_.daemon_is_starting()); }));
        if (is_over()) return all_settled();
        handover_.release_ports();
        const Duration loan_ends = monotonic_now() + longest_loan;
        while (handover_.daemon_is_starting() && monotonic_now() < loan_ends)
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        handover_.hold_ports();
        kept_until = monotonic_now() + head_start;
    }
}

int turn_lights_off(const std::filesystem::path& bench, const std::filesystem::path& data) {
    const std::vector<LightNote> notes = notes_left_in(data);
    if (notes.empty() && FolderLock::is_held(data))
        throw Error(Cause::busy, "a daemon has the instruments", "Use 'lightbench stop'");
    guard_notes_left_in(data);
    if (!await_settling(notes, 3_s)) log_alarm(alarm_about(notes));
    bool dark = true;
    try {
        if (!FolderLock::is_held(data)) dark = turn_off_as_written(bench, data, notes);
    } catch (const Error& error) {
        // The notes have the bench that was in use.
        if (notes.empty()) throw;
        log_alarm(error.what());
    }
    while (!await_settling(notes, 1_s)) guard_notes_left_in(data);
    return dark ? 0 : 1;
}

}  // namespace lightbench::daemon
