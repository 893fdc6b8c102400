// Opens the console in a browser.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "clients/cli/interrupt.hpp"
#include "clients/cli/session.hpp"
#include "common/process.hpp"
#include "common/secret_file.hpp"
#include "lightbench/v1/bench.grpc.pb.h"
#include "lightbench/v1/console.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

struct Arguments {
    std::int64_t port = 0;
    bool link = false;
    bool close = false;
};

bool is_set(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0';
}

/// A page that leads to the link. Every user can read a command line, so the browser is given this and never the link.
std::string write_private_page(const v1::ConsoleAddress& address) {
    const auto folder_in = [](const char* name) { return fs::path(is_set(name) ? std::getenv(name) : ""); };
    fs::path folder = folder_in("XDG_RUNTIME_DIR");
    if (::access(folder.c_str(), W_OK) != 0 && is_set("HOME")) folder = folder_in("HOME") / ".cache";
    if (folder.empty())
        throw Error(Cause::not_found, "this user has no folder in which to keep the token",
                    "Add --link, and open that");
    const std::string port = std::to_string(std::stoi(address.url().substr(address.url().rfind(':') + 1)));
    const fs::path page = folder / "lightbench-console" / (port + ".html");
    write_secret_file(page, fmt::format("<!doctype html><meta name=color-scheme content=dark>"
                                        "<meta http-equiv=refresh content=\"0;url={0}\"><title>Lightbench</title>"
                                        "<a href=\"{0}\">Open the console</a>\n",
                                        address.link()));
    return page;
}

void start_browser(const std::string& page) {
    const Descriptor nowhere = Descriptor::open("/dev/null", O_RDWR);
    spawn("/usr/bin/env", {"xdg-open", page},
          {{STDIN_FILENO, nowhere.get()}, {STDOUT_FILENO, nowhere.get()}, {STDERR_FILENO, nowhere.get()}});
}

void keep_daemon(const Session& session) {
    std::atomic<bool> interrupted = false;
    const OnInterrupt watch([&] { interrupted = true; });
    fmt::print("The daemon ends with this command, and so does any run. Ctrl-C ends both.\n");
    std::fflush(stdout);
    while (!interrupted) {
        session.call(&v1::Bench::Stub::Status);
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

void run(const Options& options, const Arguments& given) {
    if (given.port < 0 || given.port > UINT16_MAX)
        throw Error(Cause::bad_input, fmt::format("there is no port {}", given.port), "Give one from 1 to 65535");
    const Session session(options);
    if (given.close) {
        session.call(&v1::Console::Stub::Close);
        return fmt::print("The console is closed, and its token is void.\n");
    }
    v1::OpenRequest request;
    request.set_port(given.port);
    const v1::ConsoleAddress address = session.call(&v1::Console::Stub::Open, request);
    if (given.link) {
        fmt::print("{}\n", address.link());
    } else {
        fmt::print("The console is at {}\n", address.url());
        const std::string page = write_private_page(address);
        if (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") || is_set("BROWSER")) start_browser(page);
        fmt::print("If no browser opens, open {} in one.\n'lightbench console --link' prints a link with the token.\n",
                   page);
    }
    if (session.owns_daemon()) keep_daemon(session);
}

}  // namespace

void add_console(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    root.add("console", "Open the console in a browser: live view, jogging, runs and calibrations")
        .optional("--port", given->port, "On loopback (default: as before, or the first free one from 7430)")
        .flag("--link", given->link, "Print the link, with its token, and start no browser")
        .flag("--close", given->close, "Stop serving the console, and void its token")
        .does([&options, given] { run(options, *given); });
}

}  // namespace lightbench::cli
