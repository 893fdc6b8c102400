#include "daemon/virtual_bench.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "common/process.hpp"
#include "common/text.hpp"

namespace lightbench::daemon {
namespace {

/// Holds nothing if no virtual bench listens.
Descriptor connect_to_control(const std::filesystem::path& folder) {
    if (std::error_code absent; !std::filesystem::exists(folder, absent)) return {};
    const SocketPath path(folder / "control");
    sockaddr_un address{.sun_family = AF_UNIX};
    path.short_path().copy(address.sun_path, sizeof address.sun_path - 1);
    Descriptor control(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience{.tv_sec = 10};
    ::setsockopt(control.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (::connect(control.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
    return control;
}

/// No object if the virtual bench does not answer.
nlohmann::json reply_to(const std::string& line, const Descriptor& control) {
    if (::send(control.get(), (line + '\n').data(), line.size() + 1, MSG_NOSIGNAL) < 0) return {};
    return nlohmann::json::parse(read_text(control, "\n"), nullptr, false);
}

}  // namespace

void start_virtual_bench(const BenchFile& bench) {
    if (bench.virtual_file.empty()) return;
    auto [ours, theirs] = socket_pair();
    const int process = spawn(sibling_program("lightbench-virtual"),
                              {bench.virtual_file, "--folder", bench.context.virtual_folder, "--detach"},
                              {{STDOUT_FILENO, theirs.get()}, {STDERR_FILENO, theirs.get()}});
    theirs = Descriptor();
    const std::string output = read_text(ours);
    if (!succeeded(process)) throw Error(Cause::bad_input, std::string(trimmed(output)));
}

void tell_virtual_operator(const BenchFile& bench, const std::string& selector, const std::string& choice) {
    if (bench.virtual_file.empty()) return;
    const Descriptor control = connect_to_control(bench.context.virtual_folder);
    if (!control) throw os_error(Cause::link_lost, "cannot reach the virtual bench");
    const auto reply = reply_to("operator " + selector + " " + choice, control);
    if (!reply.is_object()) throw Error(Cause::timeout, "the virtual bench did not answer");
    if (reply.contains("error"))
        throw Error(Cause::instrument, "the virtual bench cannot follow: " + reply["error"].get<std::string>());
}

std::optional<std::string> changed_file_of_virtual_bench(const BenchFile& bench) {
    if (bench.virtual_file.empty()) return std::nullopt;
    const auto reply = reply_to("changed", connect_to_control(bench.context.virtual_folder));
    return reply.contains("file") ? std::optional(reply["file"].get<std::string>()) : std::nullopt;
}

Descriptor hold_virtual_bench(const BenchFile& bench) {
    if (bench.virtual_file.empty()) return {};
    std::filesystem::create_directories(bench.context.virtual_folder);
    return hold_virtual_bench(bench.context.virtual_folder);
}

Descriptor hold_virtual_bench(const std::filesystem::path& folder) {
    if (folder.empty()) return {};
    Descriptor clients(::open((folder / "clients").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    ::flock(clients.get(), LOCK_SH);
    return clients;
}

bool virtual_bench_runs(const std::filesystem::path& folder) { return static_cast<bool>(connect_to_control(folder)); }

}  // namespace lightbench::daemon
