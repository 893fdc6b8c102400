#include "daemon/daemon.hpp"

#include <absl/cleanup/cleanup.h>

#include "common/bench_registry.hpp"
#include "daemon/bench/endpoints.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/log.hpp"
#include "daemon/safety/gate_notes.hpp"
#include "daemon/safety/guardian.hpp"
#include "daemon/safety/handover.hpp"
#include "daemon/safety/switch_off.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {
namespace {

/// For a bench that cannot be used: whatever did answer is not left lit.
Task<> darken_connected(const Instruments& instruments) {
    for (const auto& instrument : instruments) {
        try {
            co_await switch_off(*instrument);
        } catch (const Error& error) {
            warn_of_light(error);
        }
    }
}

/// Tells the hooks once of each alarm that lasts. Many end with the second try.
Task<> watch_light(const Lights& lights, Notifier& notifier) {
    constexpr int looks_before_telling = 8;
    for (int looks = 0;;) {
        co_await sleep_for(250_ms);
        const std::string alarm = lights.alarm();
        looks = alarm.empty() ? 0 : std::min(looks + 1, looks_before_telling + 1);
        if (looks == looks_before_telling) notifier.light_may_be_on(alarm);
    }
}

/// Holds nothing where the user has no folder to keep the registry in. The bench is of use all the same.
Descriptor register_if_possible(const BenchFile& file, const std::filesystem::path& data) {
    try {
        return register_bench({data, file.root.source().path(), endpoints_of(file.instruments)});
    } catch (const Error& error) {
        if (error.cause() == Cause::busy) throw;
        log_alarm("a 'stop' in another folder will not find this bench: " + error.problem());
        return {};
    }
}

void recall_corrections(const Facilities& facilities) {
    if (facilities.bench.experiments.empty()) return;
    try {
        store::Reader reader(facilities.store.folder());
        const calibration::Records records = records_by_hand(reader, facilities.bench);
        facilities.loop.call([&] { shift_selectors(facilities.bench, records); });
    } catch (const Error& error) {
        // The daemon has to start, or the damaged record could not be made again.
        log_warning("the selectors are read without their corrections: " + error.problem());
    }
}

}  // namespace

Controller::Controller(BenchFile& file, const Loop& loop, store::Store& store, Progress& progress, twin::Twin& twin,
                       bool attached)
    : bench(file),
      control(bench,
              [&loop, &store](const std::string& client, const std::string& reason) {
                  log_warning("the light of " + client + " goes off: " + reason);
                  loop.work([&store, client, reason] { store.log_if_possible({0, "daemon", reason, client}); });
              }),
      notifier(file.hooks, file.root.source().path(), store.folder()),
      facilities{loop, store, progress, twin, bench, control, notifier},
      engine(facilities),
      intake(facilities, engine, !attached) {}

Daemon::Daemon(const DaemonOptions& options) : lock_(options.data), loop(*new Loop), store(options.data) {
    if (options.bench.empty()) {
        guard_notes_left_in(store.folder());
    } else {
        open_bench(options);
    }
}

void Daemon::open_bench(const DaemonOptions& options) {
    BenchFile& file = *new BenchFile(options.bench, options.data, loop.executor());
    refuse_light_of_other_users(file.instruments);
    registration_ = register_if_possible(file, store.folder());
    std::vector<LightNote> left;
    {
        const Handover handover(store.folder());
        handover.ask_for_ports();
        left = notes_left_in(store.folder());
        // Whether or not this bench opens, whatever it has not confirmed off needs a guardian.
        const absl::Cleanup finally = [&] {
            try {
                guard_notes_left_in(store.folder());
            } catch (const Error& error) {
                log_alarm(error.what());
            }
        };
        connect(file, options.attached);
        settle_own_instruments(loop, file.instruments, left);
        settle_instruments_taken_over(loop, file.instruments);
    }
    if (!await_settling(left, 3_s)) log_alarm(alarm_about(left));
    loop.call([&] { controller_->bench.lights.inherit(std::move(left)); });
    if (!file.hooks.empty()) loop.start(watch_light(controller_->bench.lights, controller_->notifier));
    recall_corrections(controller_->facilities);
}

void Daemon::connect(BenchFile& file, bool attached) {
    virtual_bench_ = hold_virtual_bench(file);
    start_virtual_bench(file);
    bool has_gates = false;
    try {
        loop.wait(connect_all(file.instruments));
        controller_ = loop.call([&] { return new Controller(file, loop, store, progress, twin, attached); });
        std::vector<LightNote> notes = write_notes(controller_->bench, store.folder());
        std::vector<LightNote> movers = notes_of_movers(controller_->bench);
        has_gates = !notes.empty();
        if (has_gates || !movers.empty())
            guardian_ = new Guardian(loop, store.folder(), std::move(notes), std::move(movers));
    } catch (const Error&) {
        loop.wait(darken_connected(file.instruments));
        throw;
    }
    loop.wait(controller_->bench.lights.start(has_gates ? guardian_ : nullptr));
}

Controller& Daemon::controller() const {
    if (controller_ == nullptr) throw Error(Cause::not_found, "there is no bench", "Name its file with --bench");
    return *controller_;
}

void Daemon::shut_down(store::Status status, const Error& why) {
    stopping_ = true;
    if (controller_ != nullptr) controller_->engine.stop(status, why, true);
    if (guardian_ != nullptr) loop.call([&] { guardian_->dismiss(); });
}

}  // namespace lightbench::daemon
