#include "drivers/remote/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "common/process.hpp"
#include "common/text.hpp"
#include "drivers/ranges.hpp"

namespace lightbench::drivers::remote {
namespace {

namespace fs = std::filesystem;
using Party = ProcessLocks::Party;

constexpr Duration usual_start_timeout = 60_s;
/// Between starts that fail, so that a driver whose instrument is switched off does not take a whole core.
constexpr Range<Duration> pauses{1_s, 8_s};
constexpr std::uintmax_t longest_old_log = 1 << 20;

/// Empty unless the entry is of a remote device on a Unix socket.
fs::path socket_of(const yaml::Node& options) {
    const auto address = options.is_map() ? options.find("address") : std::nullopt;
    if (!address || !address->is_scalar() || !address->text().starts_with("unix:")) return {};
    return (fs::path(options.source().path()).parent_path() / address->text().substr(5)).lexically_normal();
}

std::vector<std::string> words_of(const yaml::Node& command) {
    if (!command.is_list() || command.items().empty()) {
        command.fail("a command is a list of a program and its arguments, since no shell reads it",
                     "Write it as in [python3, stage.py]");
    }
    std::vector<std::string> words;
    for (const yaml::Node& word : command.items()) words.push_back(word.text());
    return words;
}

std::optional<DriverProcess::Command> command_for(const yaml::Node& options) {
    const fs::path socket = socket_of(options);
    if (const auto own = options.find("command"); own && socket.empty())
        own->fail("a driver that the daemon starts needs a socket", "Give it 'address: unix:NAME.sock'");
    if (const auto timeout = options.find("start_timeout"); timeout && !options.find("command"))
        timeout->fail("there is no command to start", "Put it in the entry that has the 'command'");
    if (socket.empty()) return std::nullopt;
    // The whole file is read, because a guardian makes only those devices that light or move.
    const auto devices = yaml::Node::parse(options.source()).find("devices");
    if (!devices) return std::nullopt;
    std::optional<DriverProcess::Command> found;
    for (const auto& [name, other] : devices->entries()) {
        const auto command = socket_of(other) == socket ? other.find("command") : std::nullopt;
        if (!command) continue;
        if (!found) {
            const fs::path folder = fs::path(options.source().path()).parent_path();
            found = {name, words_of(*command), folder, socket, usual_start_timeout};
        }
        if (words_of(*command) != found->words)
            command->fail(found->entry + " has this address and another command", "Give each program its own socket");
        if (const auto timeout = other.find("start_timeout"))
            found->start_timeout = read_within<Duration>("the timeout", *timeout, {100_ms, 3600_s});
    }
    return found;
}

bool has_listener(const fs::path& socket) {
    const SocketPath path(socket);
    sockaddr_un address{.sun_family = AF_UNIX};
    path.short_path().copy(address.sun_path, sizeof address.sun_path - 1);
    const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    return ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN;
}

/// The last line past `from`, which is where Python puts the cause.
std::string last_words(const fs::path& log, std::uintmax_t from) {
    std::error_code absent;
    const std::uintmax_t size = fs::file_size(log, absent);
    if (absent) return {};
    std::ifstream file(log);
    file.seekg(static_cast<std::streamoff>(std::max(from, size - std::min<std::uintmax_t>(size, 600))));
    std::string last;
    for (std::string line; std::getline(file, line);) {
        if (!trimmed(line).empty()) last = trimmed(line);
    }
    if (last.ends_with('.')) last.pop_back();
    return last.empty() ? "" : ": " + last;
}

}  // namespace

std::shared_ptr<DriverProcess> DriverProcess::of(const DeviceEntry& entry, Context& context) {
    auto command = command_for(entry.options);
    if (!command) return nullptr;
    std::weak_ptr<void>& shared = context.links["process " + command->socket.string()];
    auto process = std::static_pointer_cast<DriverProcess>(shared.lock());
    if (!process) shared = process = std::make_shared<DriverProcess>(std::move(*command));
    return process;
}

std::optional<int> DriverProcess::instance() const {
    const auto keeper = locks_ ? locks_->process_of(Party::keeper) : std::nullopt;
    return keeper == keeper_of_hung_ ? std::nullopt : keeper;
}

bool DriverProcess::hold() {
    // Opened afresh, in case the file was deleted.
    ProcessLocks locks(command_.socket);
    if (!locks.join()) return false;
    locks_ = std::move(locks);
    return true;
}

Task<> DriverProcess::start(std::string device) {
    if (!may_start_) {
        hold();
        co_return;
    }
    // This bounds the wait for an earlier process to end, and for one that someone else is starting.
    const Duration deadline = monotonic_now() + command_.start_timeout + 15_s;
    while (true) {
        if (failure_ && monotonic_now() < failure_->until) {
            // A dozen devices may share the process, and one message names them all.
            throw Error(Cause::link_lost, device == command_.entry ? failure_->problem : "its driver did not start",
                        "See " + log().string());
        }
        if (hold() && !is_ending() && advance()) co_return;
        if (monotonic_now() > deadline) {
            end_as_hung();
            fail("an earlier process of its driver neither serves nor ends");
        }
        co_await sleep_for(20_ms);
    }
}

bool DriverProcess::is_ending() {
    if (const auto keeper = locks_->process_of(Party::keeper)) return keeper == keeper_of_hung_;
    keeper_of_hung_.reset();
    const auto orphan = locks_->process_of(Party::driver);
    if (!orphan) {
        orphan_seen_.reset();
        return false;
    }
    // It has had its SIGTERM when its keeper was killed.
    if (!orphan_seen_) orphan_seen_ = monotonic_now();
    if (monotonic_now() - *orphan_seen_ > time_to_end_a_hang) ::kill(-*orphan, SIGKILL);
    return true;
}

/// Takes the next step of a start. True once it serves.
bool DriverProcess::advance() {
    if (has_listener(command_.socket)) {
        launch_.reset();
        pause_ = 0_s;
        return true;
    }
    const bool has_keeper = locks_->process_of(Party::keeper).has_value();
    if (!launch_) {
        if (!has_keeper) launch();
    } else if (*launch_->has_ended && !has_keeper) {
        fail(command_.words.front() + " ended before it served" + last_words(log(), launch_->log_size));
    } else if (monotonic_now() - launch_->began > command_.start_timeout) {
        end_as_hung();
        fail(fmt::format("{} did not serve {} within its start_timeout of {}", command_.words.front(),
                         command_.socket.string(), to_string(command_.start_timeout)));
    }
    return false;
}

void DriverProcess::launch() {
    std::error_code absent;
    if (fs::is_socket(command_.socket, absent)) fs::remove(command_.socket, absent);
    const bool is_long = fs::exists(log(), absent) && fs::file_size(log(), absent) > longest_old_log;
    const Descriptor output =
        Descriptor::open(log(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | (is_long ? O_TRUNC : 0));
    const Descriptor nothing = Descriptor::open("/dev/null", O_RDONLY);
    std::vector<std::string> arguments{"--keep", command_.folder, command_.socket};
    arguments.insert(arguments.end(), command_.words.begin(), command_.words.end());
    const Launch launch{monotonic_now(), fs::file_size(log(), absent), std::make_shared<std::atomic<bool>>(false)};
    const int keeper =
        spawn(sibling_program("lightbenchd"), std::move(arguments),
              {{STDIN_FILENO, nothing.get()}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, output.get()}});
    std::thread([keeper, has_ended = launch.has_ended] {
        succeeded(keeper);
        *has_ended = true;
    }).detach();
    launch_ = launch;
    late_.clear();
}

void DriverProcess::fail(std::string problem) {
    launch_.reset();
    pause_ = std::clamp(2 * pause_, pauses.low, pauses.high);
    failure_ = {std::move(problem), monotonic_now() + pause_};
}

void DriverProcess::note_timeout(const std::string& device, const std::string& call, Duration began) {
    const auto [earlier, is_first] = late_.try_emplace(device, LateCall{call, monotonic_now()});
    if (!is_first && began >= earlier->second.ended) end_as_hung();
}

void DriverProcess::note_answer(const std::string& device, const std::string& call) {
    if (const auto late = late_.find(device); late != late_.end() && late->second.call == call) late_.erase(late);
}

void DriverProcess::end_as_hung() {
    keeper_of_hung_ = locks_ ? locks_->process_of(Party::keeper) : std::nullopt;
    if (keeper_of_hung_) report_hang(*keeper_of_hung_);
}

}  // namespace lightbench::drivers::remote
