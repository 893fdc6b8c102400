#include "daemon/hooks/notifier.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "common/json.hpp"
#include "common/process.hpp"
#include "daemon/hooks/messenger.hpp"
#include "daemon/log.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;
using store::Status;

/// So that a message fits in one packet.
constexpr std::size_t longest_text = 4000;

bool try_to_send(const Descriptor& line, const std::string& message) {
    return ::send(line.get(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

Json news_of(store::RunId run, const std::string& name, Status status, const std::string& message) {
    return {{"run", run},
            {"name", name.substr(0, longest_text)},
            {"status", name_of(status)},
            {"message", message.substr(0, longest_text)}};
}

}  // namespace

Notifier::Notifier(std::vector<Hook> hooks, std::string bench, std::filesystem::path data)
    : hooks_(std::move(hooks)), bench_(std::move(bench)), data_(std::move(data)) {
    if (!hooks_.empty()) start_messenger();
}

void Notifier::start_messenger() {
    try {
        if (process_ != 0) ::waitpid(process_, nullptr, WNOHANG);
        std::array<int, 2> ends{};
        if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
            throw os_error(Cause::internal, "cannot make a socket");
        line_ = Descriptor(ends[0]);
        const Descriptor theirs(ends[1]);
        // Whoever reads the daemon's output through a pipe must not have to wait for a hook.
        const Descriptor nothing = Descriptor::open("/dev/null", O_WRONLY);
        if (!try_to_send(line_, dumped(briefing(hooks_, bench_))))
            throw os_error(Cause::internal, "cannot pass them on");
        process_ = spawn(sibling_program("lightbenchd"), {"--hooks", "--data", data_.string()},
                         {{0, theirs.get()}, {1, nothing.get()}, {2, nothing.get()}});
    } catch (const std::exception& error) {
        log_alarm(std::string("the hooks cannot be called: ") + error.what());
    }
}

void Notifier::send(const std::string& message) {
    if (hooks_.empty() || try_to_send(line_, message)) return;
    start_messenger();
    if (!try_to_send(line_, message)) log_alarm("the hooks were not told: " + message);
}

void Notifier::run_is(store::RunId run, const std::string& name, Status status, const std::string& message) {
    Json news = news_of(run, name, status, message);
    news["active"] = status == Status::running;
    if (status == Status::completed || status == Status::aborted) news["event"] = "ended";
    if (status == Status::failed || status == Status::interrupted) news["event"] = "failed";
    if (status == Status::paused) news["event"] = "waiting";
    send(dumped(news));
}

void Notifier::run_waits(store::RunId run, const std::string& name, const std::string& instruction) {
    Json news = news_of(run, name, Status::paused, instruction);
    news.update({{"event", "waiting"}, {"active", true}});
    send(dumped(news));
}

void Notifier::light_may_be_on(const std::string& alarm) {
    send(dumped(Json{{"event", "light"}, {"message", alarm.substr(0, longest_text)}}));
}

}  // namespace lightbench::daemon
