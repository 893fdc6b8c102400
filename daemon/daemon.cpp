#include "daemon/daemon.hpp"

#include <algorithm>

#include "daemon/bench/switch_off.hpp"
#include "daemon/log.hpp"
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

}  // namespace

Station::Station(BenchFile& file, const Loop& loop, store::Store& store, Progress& progress, twin::Twin& twin,
                 bool attached)
    : bench(file),
      control(bench,
              [&loop, &store](const std::string& client) {
                  log_warning("the lease of " + client + " has lapsed, so its light goes off");
                  loop.work([&store, client] { store.log_if_possible({0, "daemon", "lease lapsed", client}); });
              }),
      facilities{loop, store, progress, bench, control},
      engine(facilities),
      intake(facilities, engine, twin, !attached) {}

Daemon::Daemon(const DaemonOptions& options)
    : lock_(options.data, FolderLock::Role::daemon), loop(*new Loop), store(options.data) {
    if (!options.bench.empty()) open_bench(options);
}

void Daemon::open_bench(const DaemonOptions& options) {
    BenchFile& file = *new BenchFile(options.bench, options.data, loop.executor());
    // An earlier daemon's guardian may be at the ports.
    {
        const FolderLock ports(options.data, FolderLock::Role::guardian);
    }
    virtual_bench_ = hold_virtual_bench(file);
    start_virtual_bench(file);
    try {
        loop.wait(connect_all(file.instruments));
        station_ = loop.call([&] { return new Station(file, loop, store, progress, twin, options.attached); });
    } catch (const Error&) {
        loop.wait(darken_connected(file.instruments));
        throw;
    }
    Lights& lights = station_->bench.lights;
    const auto is_real_gate = [](const Parameter& each) {
        return each.role == Parameter::Role::gate && !each.instrument->is_ideal();
    };
    if (std::ranges::any_of(station_->bench.catalog.all(), is_real_gate)) {
        guardian_ = new Guardian(loop, std::filesystem::absolute(options.bench), store.folder());
        loop.call([&] { lights.on_change([this](bool may_be_lit) { guardian_->report(may_be_lit); }); });
    }
    loop.wait(lights.start());
}

Station& Daemon::station() const {
    if (station_ == nullptr) throw Error(Cause::not_found, "there is no bench", "Name its file with --bench");
    return *station_;
}

void Daemon::shut_down() {
    stopping_ = true;
    if (station_ != nullptr)
        station_->engine.stop(store::Status::interrupted, Error(Cause::cancelled, "the daemon was stopped"), true);
}

}  // namespace lightbench::daemon
