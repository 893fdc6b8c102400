#pragma once

#include <memory>

#include "daemon/daemon.hpp"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace lightbench::daemon {

namespace console {
class Host;
}

std::unique_ptr<grpc::Service> make_bench_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_checkup_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_runs_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_store_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_exchange_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_twin_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_functions_service();
std::unique_ptr<grpc::Service> make_live_service(Daemon& daemon);
std::unique_ptr<grpc::Service> make_console_service(Daemon& daemon, console::Host& host);

/// The gRPC server, with reflection and health, on a socket in the data folder that only its user can open.
class Server {
public:
    /// With a `listen` address, HOST:PORT, it also serves those who have a token there.
    Server(Daemon& daemon, console::Host& console, const std::string& listen);
    ~Server();

    /// Gives watchers a moment to hear how their run ended.
    void shut_down();

private:
    SocketPath socket_;
    std::vector<std::unique_ptr<grpc::Service>> services_;
    std::unique_ptr<grpc::Server> server_;
};

}  // namespace lightbench::daemon
