#include "daemon/rpc/server.hpp"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "common/limits.hpp"
#include "daemon/rpc/access.hpp"

namespace lightbench::daemon {
namespace {

constexpr int shortest_ping_interval_ms = 10'000;
constexpr auto time_for_watchers = std::chrono::milliseconds(500);

/// gRPC 1.51 stops listening for good once `accept` finds no descriptor, and a login allows only 1,024 unless asked.
void allow_many_descriptors() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Server::Server(Daemon& daemon, console::Host& console, const std::string& listen)
    : socket_(daemon.store.folder() / "lightbench.sock") {
    services_.push_back(make_bench_service(daemon));
    services_.push_back(make_checkup_service(daemon));
    services_.push_back(make_runs_service(daemon));
    services_.push_back(make_store_service(daemon));
    services_.push_back(make_exchange_service(daemon));
    services_.push_back(make_twin_service(daemon));
    services_.push_back(make_functions_service());
    services_.push_back(make_live_service(daemon));
    services_.push_back(make_console_service(daemon, console));

    allow_many_descriptors();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.SetMaxReceiveMessageSize(limits::message_bytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, shortest_ping_interval_ms);
    builder.AddListeningPort("unix:" + socket_.short_path(), grpc::InsecureServerCredentials());
    if (!listen.empty()) {
        // Otherwise two daemons could share a port, and a client would reach either bench.
        builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
        builder.AddListeningPort(listen, open_to_network(daemon.store.folder()));
    }
    for (const auto& service : services_) builder.RegisterService(service.get());
    const mode_t usual = ::umask(0177);
    server_ = builder.BuildAndStart();
    ::umask(usual);
    if (!server_ && !listen.empty()) {
        throw Error(Cause::busy, "cannot listen on " + listen,
                    "Choose a port that is free, and an address of this machine");
    }
    if (!server_)
        throw Error(Cause::storage, "cannot make a socket in " + daemon.store.folder().string(),
                    "Use a folder on a local disk");
}

Server::~Server() = default;

void Server::shut_down() {
    ::unlink(socket_.short_path().c_str());
    // Shutdown also waits for calls that are busy, such as a long verify; the process need not.
    std::promise<void> finished;
    const std::future<void> done = finished.get_future();
    std::thread([this, finished = std::move(finished)]() mutable {
        server_->Shutdown(std::chrono::system_clock::now() + time_for_watchers);
        finished.set_value();
    }).detach();
    done.wait_for(2 * time_for_watchers);
}

}  // namespace lightbench::daemon
