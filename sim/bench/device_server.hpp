#pragma once

#include <grpcpp/server.h>
#include <grpcpp/server_context.h>

#include <atomic>

#include "common/descriptor.hpp"
#include "common/units.hpp"

namespace lightbench::virtual_bench {

/// The gRPC server of one `Served` device, and the faults of its link. Declare it last, so that its calls end first.
class DeviceServer {
public:
    ~DeviceServer();

    void start(grpc::Service& service, const std::filesystem::path& socket);
    /// Lets `time` pass, and more for as long as the device hangs. Not ok if it is unplugged or the call is cancelled.
    grpc::Status wait(Duration time, const grpc::ServerContext& context) const;
    static grpc::Status gone() { return {grpc::UNAVAILABLE, "the detector is unplugged"}; }

    std::atomic<bool> hung = false;
    std::atomic<bool> unplugged = false;

private:
    std::optional<SocketPath> socket_;
    std::unique_ptr<grpc::Server> server_;
};

}  // namespace lightbench::virtual_bench
