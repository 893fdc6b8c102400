#pragma once

#include "drivers/registry.hpp"
#include "drivers/triggering.hpp"
#include "lightbench/v1/device.grpc.pb.h"

namespace lightbench::drivers::remote {

namespace wire = v1::device;
using Stub = wire::RemoteDevice::Stub;

/// The server does not implement the call.
class Unsupported : public Error {
public:
    using Error::Error;
};

/// Calls a device's server, off the loop and with a deadline. Cancelling the task cancels the call.
class Client {
public:
    Client(const DeviceEntry& entry, const Context& context);

    /// Drops the old connection, and any wait that gRPC would put before the next.
    void reconnect();

    /// `working_time` is allowed on top of the entry's `timeout`.
    template <class Request, class Reply>
    Task<Reply> call(std::string what, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                     Request request, Duration working_time = {}) const {
        const auto reply = std::make_shared<Reply>();
        const Work work = [method, request = std::move(request), reply](Stub& stub, grpc::ClientContext& context) {
            return (stub.*method)(&context, request, reply.get());
        };
        co_await run(std::move(what), working_time, work);
        co_return std::move(*reply);
    }
    Task<Frame> capture(Duration exposure, SensorFormat format, Duration readout_time) const;
    Task<> capture_triggered(wire::TriggerRequest request, SensorFormat format,
                             std::shared_ptr<FrameQueue> frames) const;
    Task<> show(std::shared_ptr<const Pattern> pattern) const;
    Task<> load(PatternSequence sequence, Duration working_time) const;

    const std::string& address() const;
    /// Which of the server's devices it calls. Empty where the server has one.
    const std::string& device() const;

    struct Endpoint;

private:
    struct Connection;
    using Work = std::function<grpc::Status(Stub&, grpc::ClientContext&)>;

    Task<> run(std::string what, Duration working_time, Work work) const;

    std::shared_ptr<const Endpoint> endpoint_;
    std::shared_ptr<Connection> connection_;
};

}  // namespace lightbench::drivers::remote
