#include "daemon/hooks/messenger.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <list>
#include <thread>

#include "common/light_note.hpp"
#include "daemon/hooks/delivery.hpp"
#include "daemon/store/reader.hpp"

namespace lightbench::daemon {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// For each hook. News of the light is passed on beyond that too.
constexpr std::size_t most_calls_at_once = 32;
/// The guardian usually needs under a second.
constexpr Duration time_to_darken = 5_s;

/// Null once the daemon has gone.
Json receive() {
    std::string packet(std::size_t{1} << 18, '\0');
    const auto length = ::recv(STDIN_FILENO, packet.data(), packet.size(), 0);
    return length > 0 ? Json::parse(packet.substr(0, length)) : Json();
}

std::string sentence_of(const Json& news) {
    std::string message = news.at("message");
    if (!news.contains("run")) return message;
    return fmt::format("Run {} ({}) is {}{}", news.at("run").get<std::int64_t>(), news.at("name").get<std::string>(),
                       news.at("status").get<std::string>(), message.empty() ? "." : ": " + message);
}

class Messenger {
public:
    Messenger(fs::path data, const Json& first) : data_(std::move(data)), bench_(first.at("bench")) {
        for (const Json& each : first.at("hooks")) {
            hooks_.push_back({{each.at("when"),
                               each.at("command"),
                               each.at("url"),
                               each.at("url_file"),
                               each.at("folder"),
                               Duration::from_si(each.at("timeout")),
                               {bench_, each.at("line")}}});
        }
    }

    /// Each call has a thread of its own, so that one which hangs holds up no other. The destructor waits for them.
    void pass_on(Json news) {
        const std::string event = news.at("event");
        news.erase("active");
        news.update({{"text", sentence_of(news)}, {"bench", bench_}, {"time", store::wall_clock()}});
        for (Calls& calls : hooks_) {
            if (std::ranges::count(calls.hook.when, event) == 0) continue;
            calls.open.remove_if(
                [](const auto& call) { return call.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
            if (calls.open.size() < most_calls_at_once || event == "light") {
                calls.open.push_back(std::async(std::launch::async, &Messenger::call, this, calls.hook, news));
            } else {
                note_failure(calls.hook, news, "too many of its calls are still going on");
            }
        }
    }

private:
    struct Calls {
        Hook hook;
        std::list<std::future<void>> open;
    };

    Descriptor open_log() const {
        Descriptor log(::open((data_ / "hooks.log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
        return log ? std::move(log) : Descriptor::open("/dev/null", O_WRONLY);
    }

    void note_failure(const Hook& hook, const Json& news, std::string_view why) const {
        ::dprintf(open_log().get(), "%s\n",
                  fmt::format("{:%Y-%m-%d %H:%M:%S} the hook at {}:{} failed on \"{}\": {}",
                              fmt::localtime(std::time(nullptr)), hook.place.file, hook.place.line,
                              news.at("text").get<std::string>(), why)
                      .c_str());
    }

    /// Empty where the store cannot be read, which may be the very news.
    Json details_of(store::RunId id) const {
        try {
            store::Reader reader(data_);
            const store::Run run = reader.run(id);
            return {{"points", run.points},
                    {"planned_points", run.planned_points},
                    {"virtual", run.is_virtual},
                    {"tags", run.tags},
                    {"fields", reader.fields(id)}};
        } catch (const Error&) {
            return Json::object();
        }
    }

    void call(const Hook& hook, Json news) const {
        try {
            if (news.contains("run")) news.update(details_of(news.at("run")));
            deliver(hook, news, open_log());
        } catch (const std::exception& error) {
            note_failure(hook, news, error.what());
        }
    }

    fs::path data_;
    std::string bench_;
    std::list<Calls> hooks_;
};

}  // namespace

Json briefing(const std::vector<Hook>& hooks, const std::string& bench) {
    Json all = Json::array();
    for (const Hook& hook : hooks) {
        all.push_back({{"when", hook.when},
                       {"command", hook.command},
                       {"url", hook.url},
                       {"url_file", hook.url_file},
                       {"folder", hook.folder},
                       {"timeout", hook.timeout.si()},
                       {"line", hook.place.line}});
    }
    return {{"bench", bench}, {"hooks", all}};
}

int call_hooks(const fs::path& data) {
    // The signal that ends the daemon must leave the messenger time to say so.
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, SIG_IGN);
    // A hook that spins must not take a core from the bench.
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5);
    const Json first = receive();
    if (first.is_null()) return 1;
    Messenger messenger(data, first);
    Json active;
    for (Json news = receive(); !news.is_null(); news = receive()) {
        if (news.contains("run")) active = news.at("active").get<bool>() ? news : Json();
        if (news.contains("event")) messenger.pass_on(news);
    }
    if (!active.is_null()) {
        active.update({{"event", "failed"}, {"status", "interrupted"}, {"message", "the daemon died during the run."}});
        messenger.pass_on(active);
    }
    // A dying process closes its files one by one, and its notes count as left only once it has let go of them.
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    if (const std::vector<LightNote> notes = notes_left_in(data); !await_settling(notes, time_to_darken))
        messenger.pass_on({{"event", "light"}, {"message", alarm_about(notes)}});
    return 0;
}

}  // namespace lightbench::daemon
