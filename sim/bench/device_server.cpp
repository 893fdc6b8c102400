#include "sim/bench/device_server.hpp"

#include <grpc/grpc.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <thread>

#include "common/error.hpp"
#include "sim/bench/loop.hpp"

namespace lightbench::virtual_bench {

DeviceServer::~DeviceServer() {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

void DeviceServer::start(grpc::Service& service, const std::filesystem::path& socket) {
    grpc_init();  // Never undone, since gRPC's shutdown can block for 10 s.
    std::filesystem::remove(socket);
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + socket_.emplace(socket).short_path(), grpc::InsecureServerCredentials());
    builder.RegisterService(&service);
    server_ = builder.BuildAndStart();
    if (!server_) throw Error(Cause::storage, "cannot listen on " + socket.string(), "Choose a folder on a local disk");
}

grpc::Status DeviceServer::wait(Duration time, const grpc::ServerContext& context) const {
    const Duration end = now() + time;
    while ((hung || now() < end) && !unplugged) {
        if (context.IsCancelled()) return grpc::Status::CANCELLED;
        std::this_thread::sleep_for(std::chrono::duration<double>(hung ? 0.005 : std::min(end - now(), 5_ms).si()));
    }
    return unplugged ? gone() : grpc::Status::OK;
}

}  // namespace lightbench::virtual_bench
