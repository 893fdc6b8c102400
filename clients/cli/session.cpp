#include "clients/cli/session.hpp"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <unistd.h>

#include "common/files.hpp"
#include "common/process.hpp"
#include "lightbench/v1/bench.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

fs::path socket_in(const Options& options) { return options.data / "lightbench.sock"; }

std::string client_name() {
    if (const char* given = std::getenv("LIGHTBENCH_CLIENT")) return given;
    return fmt::format("lightbench (user {}, process {})", ::getuid(), ::getpid());
}

}  // namespace

Session::Session(const Options& options) : client_(client_name()) {
    if (::access(socket_in(options).c_str(), W_OK) != 0 && errno == EACCES) {
        throw Error(Cause::denied, options.data.string() + " belongs to another user",
                    "Run this as that user. For the service, join the group 'lightbench' and log in again");
    }
    if (!fs::exists(socket_in(options)) || !join_daemon(options)) start_daemon(options);
}

Session::~Session() {
    channel_.reset();
    lifeline_ = Descriptor();
    if (process_ != 0) succeeded(process_);
}

void Session::open_channel(const Options& options) {
    socket_.emplace(socket_in(options));
    grpc::ChannelArguments arguments;
    // A shared connection would still be backing off from the daemon that was not there.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    channel_ =
        grpc::CreateCustomChannel("unix:" + socket_->short_path(), grpc::InsecureChannelCredentials(), arguments);
}

bool Session::join_daemon(const Options& options) {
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
    std::error_code ignored;
    if (options.bench.empty() || fs::equivalent(options.bench, status.bench_path(), ignored)) return true;
    throw Error(Cause::busy,
                fmt::format("a daemon already serves {}, with {}", options.data.string(),
                            status.bench_path().empty() ? "no bench" : status.bench_path()),
                "Leave out --bench, stop that daemon, or choose another --data");
}

void Session::start_daemon(const Options& options) {
    if (options.bench.empty() && !options.may_create && !fs::exists(options.data / "lightbench.sqlite")) {
        throw Error(Cause::not_found, "no daemon serves " + options.data.string() + ", and it holds no store",
                    "Name the data folder with --data, and the bench file with --bench");
    }
    std::vector<std::string> arguments{"--attached", "--data", options.data};
    if (!options.bench.empty()) arguments.insert(arguments.end(), {"--bench", options.bench});
    auto [ours, theirs] = socket_pair();
    process_ =
        spawn(sibling_program("lightbenchd"), arguments, {{STDIN_FILENO, theirs.get()}, {STDOUT_FILENO, theirs.get()}});
    theirs = Descriptor();
    lifeline_ = std::move(ours);
    if (read_text(lifeline_, "\n") != "ready\n") {
        succeeded(process_);
        // The daemon has said why, on the standard error that it shares with us.
        throw Error(Cause::instrument, "");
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
    if (const auto cause = trailers.find("lightbench-cause"); cause != trailers.end()) {
        throw Error(cause_named({cause->second.data(), cause->second.size()}), status.error_message());
    }
    throw Error(Cause::link_lost, "the daemon has gone (" + status.error_message() + ")",
                "A run that it had can go on with 'lightbench resume'");
}

v1::RunRequest run_request(std::int64_t run) {
    v1::RunRequest request;
    request.set_run(run);
    return request;
}

v1::Source source_of(const fs::path& file) {
    v1::Source source;
    source.set_path(fs::absolute(file));
    (*source.mutable_files())[source.path()] = File::read(file).bytes();
    return source;
}

}  // namespace lightbench::cli
