#include <absl/cleanup/cleanup.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "daemon/console/host.hpp"
#include "daemon/exchange/export.hpp"
#include "daemon/folder_watch.hpp"
#include "daemon/guests.hpp"
#include "daemon/hooks/messenger.hpp"
#include "daemon/log.hpp"
#include "daemon/rpc/access.hpp"
#include "daemon/rpc/server.hpp"
#include "daemon/safety/extinguisher.hpp"
#include "daemon/safety/guardian.hpp"
#include "daemon/store/upkeep.hpp"
#include "drivers/remote/keeper.hpp"

namespace lightbench::daemon {
namespace {

/// Call it before any thread starts, so that they all leave these signals to it.
Descriptor catch_stop_signals() {
    sigset_t signals;
    ::sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
        struct sigaction present{};
        ::sigaction(signal, nullptr, &present);
        // Under nohup a closed terminal must not end the night's run.
        if (signal != SIGHUP || present.sa_handler != SIG_IGN) ::sigaddset(&signals, signal);
    }
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
}

int serve(const DaemonOptions& options, const std::string& listen, bool shared, const std::string& owner) {
    if (!listen.empty()) check_network_access(listen, options.data);
    const Descriptor signals = catch_stop_signals();
    start_log(options.attached);
    Daemon& daemon = *new Daemon(options);
    console::Host& console = *new console::Host(options.data);
    Server& server = *new Server(daemon, console, listen);
    if (!options.attached) console.reopen();
    if (shared) share_with_group(options.data / "lightbench.sock");
    // With its socket gone nobody could stop the bench, and with the folder gone nothing that it measures is kept.
    static std::atomic<bool> is_lost = false;
    std::jthread watch;
    if (daemon.has_bench()) {
        watch = watch_for_loss(daemon.store.folder() / "lightbench.sock", [] {
            is_lost = true;
            ::kill(::getpid(), SIGTERM);
        });
    }
    std::puts("ready");
    std::fflush(stdout);

    // The command that started an attached daemon holds the other end of its standard input.
    std::array<pollfd, 2> causes{{{signals.get(), POLLIN, 0}, {options.attached ? STDIN_FILENO : -1, POLLIN, 0}}};
    while (::poll(causes.data(), causes.size(), -1) <= 0) continue;
    if (causes[0].revents == 0) serve_guests(daemon, owner, signals);
    // The watch is only told to end, since a disk that hangs must not hold up the light.
    watch.request_stop();
    if (watch.joinable()) watch.detach();
    const absl::Cleanup finally = [&] {
        server.shut_down();
        daemon.store.close();
    };
    if (!is_lost) {
        daemon.shut_down(store::Status::interrupted, Error(Cause::cancelled, "the daemon was stopped"));
        return 0;
    }
    const Error loss(Cause::storage,
                     "the data folder " + daemon.store.folder().string() + ", or its socket, was deleted or moved",
                     "Resume the run if its data is still there, or start a new run");
    daemon.shut_down(store::Status::failed, loss);
    throw Error(loss);
}

/// What a client has this program do as the client's own user, where the daemon is shared and so writes nothing for it.
struct Copying {
    store::RunId run = 0;
    std::filesystem::path destination;
    std::string format;
    std::filesystem::path backup;
    bool sensor_images = false;
};

int copy_out(const std::filesystem::path& data, const Copying& job) {
    store::Reader reader(data);
    if (job.backup.empty()) {
        std::optional<twin::Twin> twin;
        exchange::export_run(reader, job.run, job.destination, job.format,
                             job.sensor_images ? &twin.emplace() : nullptr);
    } else {
        store::back_up(reader, job.backup);
    }
    return 0;
}

int run(int argc, char** argv) {
    // Not through the parser, since the rest is a driver's own command line.
    if (argc > 4 && argv[1] == std::string_view("--keep")) return drivers::remote::keep(argv[2], argv[3], argv + 4);
    CLI::App app("The Lightbench daemon. It prints 'ready' once it serves, on DATA/lightbench.sock.", "lightbenchd");
    DaemonOptions options;
    std::string listen;
    bool shared = false;
    std::string owner;
    bool guarding = false;
    bool calling_hooks = false;
    std::vector<int> notes;
    std::vector<int> movers;
    bool lights_off = false;
    Copying copying;
    app.set_version_flag("--version", std::string(store::Store::software()));
    app.add_option("--data", options.data, "The data folder")->required();
    auto* bench = app.add_option("--bench", options.bench, "The bench file. Without one, it serves only the store");
    app.add_option("--listen", listen, "Also serve on HOST:PORT, with the tokens that 'lightbench access' makes");
    app.add_flag("--share-with-group", shared, "Let this user's group open the socket too");
    app.add_flag("--lights-off", lights_off, "Turn the bench's light off, and exit")->needs(bench);
    app.add_option("--attached", owner)->group("");
    app.add_flag("--guard", guarding)->group("");
    app.add_flag("--hooks", calling_hooks)->group("");
    app.add_option("--note", notes)->group("");
    app.add_option("--mover", movers)->group("");
    auto* exporting = app.add_option("--export", copying.run)->group("");
    exporting->needs(app.add_option("--to", copying.destination)->group(""));
    app.add_option("--format", copying.format)->group("");
    app.add_flag("--sensor-images", copying.sensor_images)->group("");
    const auto* printing = app.add_option("--print-sensor-images", copying.run)->group("");
    const auto* backing_up = app.add_option("--backup", copying.backup)->group("");
    CLI11_PARSE(app, argc, argv);
    options.attached = !owner.empty();

    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        if (calling_hooks) return call_hooks(options.data);
        if (*printing) {
            store::Reader reader(options.data);
            exchange::print_sensor_images(reader, copying.run);
            return 0;
        }
        if (*exporting || *backing_up) return copy_out(options.data, copying);
        if (!guarding && !lights_off) return serve(options, listen, shared, owner);
        start_log(true);
        return guarding ? guard(options.data, notes, movers) : turn_lights_off(options.bench, options.data);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}

}  // namespace
}  // namespace lightbench::daemon

int main(int argc, char** argv) {
    const int status = lightbench::daemon::run(argc, argv);
    lightbench::daemon::finish_log();
    std::fflush(nullptr);
    // Everything is stored by now. Destructors would only wait for threads that an instrument may be holding.
    std::_Exit(status);
}
