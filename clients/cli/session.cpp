#include "clients/cli/session.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clients/cli/stop_mark.hpp"
#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/process.hpp"
#include "lightbench/v1/bench.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

/// As much as the daemon keeps.
constexpr std::size_t longest_name = 200;

fs::path socket_in(const Options& options) { return options.data / "lightbench.sock"; }

std::string client_name() {
    const char* given = std::getenv("LIGHTBENCH_CLIENT");
    if (given == nullptr || *given == '\0')
        return fmt::format("lightbench (user {}, process {})", ::getuid(), ::getpid());
    // gRPC ends the process over metadata that is not printable ASCII.
    std::string name;
    for (const unsigned char letter : std::string_view(given))
        name += letter >= ' ' && letter <= '~' ? fmt::format("{:c}", letter) : fmt::format("%{:02X}", letter);
    return name.substr(0, longest_name);
}

/// The daemon has said why, on the standard error that it shares with us.
Error already_told() { return {Cause::instrument, ""}; }

/// Holds nothing if `path` cannot be opened.
Descriptor locked(const fs::path& path, int how, int flags = 0) {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags, 0666));
    if (file) TEMP_FAILURE_RETRY(::flock(file.get(), how));
    return file;
}

}  // namespace

Session::Session() : client_(client_name()) {}

std::unique_ptr<Session> Session::join(const fs::path& data) {
    std::unique_ptr<Session> session(new Session);
    return session->join_daemon({.data = data}) ? std::move(session) : nullptr;
}

Session::Session(const Options& options) : Session() {
    if (join_daemon(options)) return;
    if (options.bench.empty() && !options.may_create && !fs::exists(options.data / "lightbench.sqlite")) {
        throw Error(Cause::not_found, "no daemon serves " + options.data.string() + ", and it holds no store",
                    "Name the data folder with --data, and the bench file with --bench");
    }
    // Of commands that start together, the first starts the daemon and the rest join it.
    std::error_code ignored;
    const auto last_stop = fs::last_write_time(stop_mark_in(options.data), ignored);
    fs::create_directories(options.data, ignored);
    const Descriptor turn = locked(options.data / "lock", LOCK_EX, O_CREAT);
    if (!join_daemon(options)) start_daemon(options);
    if (!options.bench.empty() && fs::last_write_time(stop_mark_in(options.data), ignored) != last_stop)
        throw Error(Cause::cancelled, "the command was stopped while its daemon was starting");
}

Session::~Session() {
    channel_.reset();
    if (process_ == 0) return;
    ::shutdown(lifeline_.get(), SHUT_WR);
    if (read_text(lifeline_, "\n") != "staying\n") succeeded(process_);
}

void Session::open_channel(const Options& options) {
    socket_.emplace(socket_in(options));
    grpc::ChannelArguments arguments;
    // A shared connection would still be backing off from the daemon that was not there.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetMaxReceiveMessageSize(limits::message_bytes);
    channel_ =
        grpc::CreateCustomChannel("unix:" + socket_->short_path(), grpc::InsecureChannelCredentials(), arguments);
}

bool Session::join_daemon(const Options& options) {
    if (::access(socket_in(options).c_str(), W_OK) != 0 && errno == EACCES) {
        throw Error(Cause::denied, options.data.string() + " belongs to another user",
                    "Run this as that user. For the service, join the group 'lightbench' and log in again");
    }
    // A daemon that another command started stays for as long as this is held.
    Descriptor guest = locked(options.data, LOCK_SH);
    if (!fs::exists(socket_in(options))) return false;
    open_channel(options);
    const auto context = new_context();
    context->set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
    v1::BenchStatus status;
    const grpc::Status outcome = v1::Bench::Stub(channel_).Status(context.get(), {}, &status);
    if (outcome.error_code() == grpc::DEADLINE_EXCEEDED) {
        throw Error(Cause::timeout, "the daemon of " + options.data.string() + " does not answer",
                    "End it; its guardian turns the light off");
    }
    if (!outcome.ok() || status.stopping()) return false;
    lifeline_ = std::move(guest);
    std::error_code ignored;
    if (options.bench.empty() || fs::equivalent(options.bench, status.bench_path(), ignored)) return true;
    throw Error(Cause::busy,
                fmt::format("a daemon already serves {}, with {}", options.data.string(),
                            status.bench_path().empty() ? "no bench" : status.bench_path()),
                "Leave out --bench, stop that daemon, or choose another --data");
}

void Session::start_daemon(const Options& options) {
    std::vector<std::string> arguments{"--attached=" + client_, "--data", options.data};
    if (!options.bench.empty()) arguments.insert(arguments.end(), {"--bench", options.bench});
    auto [ours, theirs] = socket_pair();
    process_ =
        spawn(sibling_program("lightbenchd"), arguments, {{STDIN_FILENO, theirs.get()}, {STDOUT_FILENO, theirs.get()}});
    theirs = Descriptor();
    lifeline_ = std::move(ours);
    if (read_text(lifeline_, "\n") != "ready\n") {
        succeeded(process_);
        throw already_told();
    }
    open_channel(options);
}

std::shared_ptr<grpc::ClientContext> Session::new_context() const {
    auto context = std::make_shared<grpc::ClientContext>();
    context->AddMetadata("lightbench-client", client_);
    return context;
}

void Session::check(const grpc::Status& status, const grpc::ClientContext& context) {
    if (status.ok()) return;
    const auto& trailers = context.GetServerTrailingMetadata();
    if (const auto missing = trailers.find("lightbench-missing-file-bin"); missing != trailers.end())
        throw FileNotSupplied({missing->second.data(), missing->second.size()}, {});
    if (const auto cause = trailers.find("lightbench-cause"); cause != trailers.end()) {
        throw Error(cause_named({cause->second.data(), cause->second.size()}), status.error_message());
    }
    if (status.error_code() == grpc::RESOURCE_EXHAUSTED)
        throw Error(Cause::too_large, "a message may have 256 MiB at most (" + status.error_message() + ")",
                    "Send less");
    if (status.error_code() == grpc::INTERNAL)
        throw Error(Cause::bad_input, "the daemon could not read the request", "Give text and file names in UTF-8");
    throw Error(Cause::link_lost, "the daemon has gone (" + status.error_message() + ")",
                "'lightbench runs' shows what became of its runs");
}

v1::RunRequest run_request(std::int64_t run) {
    v1::RunRequest request;
    request.set_run(run);
    return request;
}

void run_daemon_program(const Options& options, std::vector<std::string> job) {
    job.insert(job.end(), {"--data", options.data});
    if (!succeeded(spawn(sibling_program("lightbenchd"), std::move(job), {}))) throw already_told();
}

}  // namespace lightbench::cli
