#include "daemon/hooks/delivery.hpp"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "common/json.hpp"
#include "common/process.hpp"
#include "common/text.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;

/// That of `timeout`, for a command that it had to end.
constexpr int timed_out = 124;

/// A command that prints without end must not fill the disk that runs are stored on.
constexpr std::size_t most_bytes_printed = 64 << 10;

/// Copies the start of what the process prints to `output` until it ends, and returns its status.
int follow(int process, const Descriptor& printed, const Descriptor& output) {
    std::array<char, 4096> piece{};
    std::size_t room = most_bytes_printed;
    int status = 0;
    pollfd pipe{printed.get(), POLLIN, 0};
    for (bool has_ended = false;;) {
        has_ended = has_ended || ::waitpid(process, &status, WNOHANG) != 0;
        const bool has_news = ::poll(&pipe, 1, has_ended ? 0 : 20) > 0;
        const auto length = has_news ? ::read(pipe.fd, piece.data(), piece.size()) : 0;
        const std::size_t kept = std::min<std::size_t>(room, std::max<ssize_t>(length, 0));
        room = ::write(output.get(), piece.data(), kept) < 0 ? 0 : room - kept;
        // A child of the command may keep the pipe open for longer.
        if (has_ended && kept == 0) return status;
    }
}

void run_command(const Hook& hook, const Json& news, const Descriptor& output) {
    const Descriptor input(::memfd_create("news", MFD_CLOEXEC));
    input.write_all(dumped(news) + "\n", "the hook's input");
    ::lseek(input.get(), 0, SEEK_SET);
    // No shell is involved: `env` and `timeout` each pass on their words as they are.
    std::vector<std::string> words{"--default-signal", "--chdir", hook.folder};
    for (const char* key : {"event", "text", "run", "name", "status", "message"}) {
        const Json value = news.value(key, Json(""));
        words.push_back(fmt::format("LIGHTBENCH_{}={}", absl::AsciiStrToUpper(key),
                                    value.is_string() ? value.get<std::string>() : value.dump()));
    }
    words.insert(words.end(), {"/usr/bin/timeout", "--kill-after=2", fmt::format("{:f}", hook.timeout.si())});
    words.insert(words.end(), hook.command.begin(), hook.command.end());
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw os_error(Cause::internal, "cannot make a pipe");
    const Descriptor printed(ends[0]);
    const Descriptor printing(ends[1]);
    const int status =
        follow(spawn("/usr/bin/env", words, {{0, input.get()}, {1, ends[1]}, {2, ends[1]}}), printed, output);
    if (status == 0) return;
    if (!WIFEXITED(status)) throw Error(Cause::cancelled, "it was killed");
    if (WEXITSTATUS(status) == timed_out) throw Error(Cause::timeout, "it took over " + to_string(hook.timeout));
    throw Error(Cause::internal, fmt::format("it exited with {}", WEXITSTATUS(status)));
}

std::size_t discard(char*, std::size_t size, std::size_t count, void*) { return size * count; }

/// Its errors leave out the URL, which is often a secret.
void post(const Hook& hook, const Json& news) {
    [[maybe_unused]] static const CURLcode started = ::curl_global_init(CURL_GLOBAL_DEFAULT);
    const std::string url = hook.url.empty() ? std::string(trimmed(File::read(hook.url_file).bytes())) : hook.url;
    const std::string body = dumped(news);
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
        ::curl_slist_append(nullptr, "Content-Type: application/json"), ::curl_slist_free_all);
    const std::unique_ptr<CURL, void (*)(CURL*)> request(::curl_easy_init(), ::curl_easy_cleanup);
    CURL* curl = request.get();
    ::curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    ::curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    ::curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    ::curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
    ::curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    ::curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    ::curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max(1L, std::lround(hook.timeout / 1_ms)));
    if (const CURLcode code = ::curl_easy_perform(curl); code != CURLE_OK)
        throw Error(Cause::link_lost, ::curl_easy_strerror(code));
    long status = 0;
    ::curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 != 2) throw Error(Cause::denied, fmt::format("the server answered with status {}", status));
}

}  // namespace

void deliver(const Hook& hook, const Json& news, const Descriptor& output) {
    hook.command.empty() ? post(hook, news) : run_command(hook, news, output);
}

}  // namespace lightbench::daemon
