#include "sim/bench/service.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "common/changed_files.hpp"
#include "common/json.hpp"
#include "common/overwrite.hpp"
#include "sim/bench/bench.hpp"
#include "sim/bench/control_socket.hpp"

namespace lightbench::virtual_bench {
namespace {

namespace fs = std::filesystem;

constexpr Duration checking_interval = 200_ms;
constexpr std::string_view ready = "ready";

/// The answer to `identify`: it changes with any file that the bench has read.
std::string identity_of(const File& file) {
    std::string all;
    for (const auto& [path, bytes] : file.set().contents()) all += fmt::format("{} ", std::hash<std::string>()(bytes));
    return fmt::format(R"({{"files":"{:x}"}})", std::hash<std::string>()(all));
}

Descriptor open_lock(const fs::path& path) { return Descriptor::open(path, O_RDWR | O_CREAT, 0600); }

bool try_lock(const Descriptor& file, Duration patience) {
    const Duration deadline = now() + patience;
    while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
        if (now() >= deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return true;
}

void make_folder(const fs::path& folder) {
    std::error_code error;
    if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
    if (error)
        throw Error(Cause::storage, "cannot make " + folder.string() + ": " + error.message(), "Choose another folder");
}

/// A bench in its folder.
class Service {
public:
    Service(const fs::path& path, fs::path folder)
        : folder_(std::move(folder)), file_(File::read(path)), bench_(loop_, file_, [this](const std::string& event) {
              std::ignore = ::write(events_.get(), (event + '\n').data(), event.size() + 1);
          }) {}

    std::string identity() const { return identity_of(file_); }

    void start(Duration patience) {
        make_folder(folder_);
        lock_ = open_lock(folder_ / "lock");
        if (!try_lock(lock_, patience)) {
            throw Error(Cause::busy, "another virtual bench runs in " + folder_.string(),
                        "End the process that the file 'pid' there names");
        }
        events_ = Descriptor::open(folder_ / "events.jsonl", O_WRONLY | O_CREAT | O_APPEND);
        clients_ = open_lock(folder_ / "clients");
        write_own_file(folder_ / "pid", fmt::format("{}\n", ::getpid()));
        bench_.open(folder_);
        control_.emplace(loop_, folder_ / "control", [this](const std::string& line) { return answer(line); });
        loop_.stop_on_signals();
    }

    void run(std::optional<Duration> idle_limit) {
        check(idle_limit);
        loop_.run();
        if (deleted()) return;
        // A link left behind would come to name somebody else's terminal.
        for (const auto& entry : fs::directory_iterator(folder_)) {
            std::error_code ignored;
            if (entry.is_symlink(ignored) && fs::read_symlink(entry, ignored).parent_path() == "/dev/pts")
                fs::remove(entry, ignored);
        }
        for (const char* name : {"control", "pid"}) fs::remove(folder_ / name);
    }

private:
    std::string answer(const std::string& line) {
        last_used_ = now();
        if (line == "changed") {
            const auto path = first_changed(file_.set());
            return path ? dumped(nlohmann::json{{"file", *path}}) : "{}";
        }
        if (line == "quit") loop_.stop();
        return line == "quit" || line == "identify" ? identity() : bench_.command(line);
    }

    bool deleted() const {
        struct stat status{};
        return ::fstat(lock_.get(), &status) != 0 || status.st_nlink == 0;
    }

    void check(std::optional<Duration> idle_limit) {
        if (!try_lock(clients_, 0_s)) last_used_ = now();
        ::flock(clients_.get(), LOCK_UN);
        if (deleted() || (idle_limit && now() - last_used_ > *idle_limit)) loop_.stop();
        checking_ = loop_.after(checking_interval, [=, this] { check(idle_limit); });
    }

    fs::path folder_;
    Descriptor lock_;
    Descriptor events_;
    Descriptor clients_;
    Loop loop_;
    File file_;
    Bench bench_;
    std::optional<ControlSocket> control_;
    Duration last_used_ = now();
    Loop::Handle checking_;
};

/// Leaves the caller's session, and keeps no descriptor of its but `report`, which it returns as number 3.
Descriptor detach(int report) {
    ::setsid();
    const int kept = ::fcntl(report, F_DUPFD, 3);
    const int nothing = ::open("/dev/null", O_RDWR);
    for (const int standard : {0, 1, 2}) ::dup2(nothing, standard);
    ::dup2(kept, 3);
    ::closefrom(4);
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    return Descriptor(3);
}

/// Says `ready`, or what is wrong, on `report`.
void take_over_folder(const fs::path& file, const fs::path& folder, Duration idle_limit, Descriptor report) {
    std::optional<Service> service;
    try {
        service.emplace(file, folder);
        make_folder(folder);
        const Descriptor one_starter = open_lock(folder / "starting");
        ::flock(one_starter.get(), LOCK_EX);
        if (ask_control(folder / "control", "identify") == service->identity()) return report.write_all(ready, folder);
        ask_control(folder / "control", "quit");
        service->start(10_s);
        std::ignore = ::chdir("/");
    } catch (const std::exception& error) {
        return report.write_all(error.what(), folder);
    }
    report.write_all(ready, folder);
    report = Descriptor();
    service->run(idle_limit);
}

}  // namespace

void serve(const fs::path& file, const fs::path& folder) {
    Service service(file, fs::absolute(folder));
    service.start(0_s);
    fmt::print("{}\n", ready);
    std::fflush(stdout);
    service.run(std::nullopt);
}

void serve_detached(const fs::path& file, const fs::path& folder, Duration idle_limit) {
    std::array<int, 2> pipe{};
    const pid_t child = ::pipe(pipe.data()) == 0 ? ::fork() : -1;
    if (child < 0) throw os_error(Cause::internal, "cannot start the virtual bench");
    if (child == 0) return take_over_folder(file, fs::absolute(folder), idle_limit, detach(pipe[1]));
    ::close(pipe[1]);
    const Descriptor report(pipe[0]);
    std::string message;
    std::array<char, 1024> buffer;
    for (ssize_t count = 0; (count = ::read(report.get(), buffer.data(), buffer.size())) > 0;)
        message.append(buffer.data(), count);
    if (message != ready)
        throw std::runtime_error(message.empty() ? "the virtual bench ended while starting" : message);
}

void emulate(const std::string& driver, bool tcp, double time_factor, const fs::path& control) {
    // The emulator outlives whoever read its port.
    std::signal(SIGPIPE, SIG_IGN);
    const auto print = [](const std::string& line) {
        // A reader that wants only the port must not stall the instrument once the pipe is full.
        pollfd output{STDOUT_FILENO, POLLOUT, 0};
        if (::poll(&output, 1, 0) == 1) std::ignore = ::write(STDOUT_FILENO, (line + '\n').data(), line.size() + 1);
    };
    const std::string instruments =
        driver == "ando-aq4321"
            ? fmt::format(
                  "adapter: {{emulate: prologix, tcp: {}}}, instrument: {{emulate: {}, behind: adapter, gpib: 24}}",
                  tcp, driver)
            : fmt::format("instrument: {{emulate: {:?}, tcp: {}}}", driver, tcp);
    const std::string text = fmt::format("{{time_factor: {}, instruments: {{{}}}}}", time_factor, instruments);
    Loop loop;
    std::optional<Bench> bench;
    try {
        bench.emplace(loop, File::from_bytes("the command line", text), print);
    } catch (const Error& error) {
        throw Error(error.cause(), error.problem(), error.remedy());
    }
    bench->open({});
    std::optional<ControlSocket> socket;
    if (!control.empty()) {
        if (fs::exists(control) && !fs::is_socket(control))
            throw Error(Cause::bad_input, control.string() + " exists", "Name a new file");
        socket.emplace(loop, control, [&](const std::string& line) { return bench->command(line); });
    }
    loop.stop_on_signals();
    print(bench->port_of("instrument"));
    loop.run();
}

}  // namespace lightbench::virtual_bench
