#pragma once

#include "drivers/registry.hpp"
#include "drivers/triggering.hpp"
#include "lightbench/v1/device.grpc.pb.h"

namespace lightbench::drivers::remote {

namespace wire = v1::device;
using Stub = wire::RemoteDevice::Stub;

class DriverProcess;

/// The server does not implement the call.
class Unsupported : public Error {
public:
    using Error::Error;
};

/// Calls a device's server, off the loop and with a deadline. Cancelling the task cancels the call.
class Client {
public:
    Client(const DeviceEntry& entry, Context& context);

    /// Drops the old connection, and any wait that gRPC would put before the next. Where the bench file has a command
    /// for the server, and nothing serves, it starts that.
    Task<> reconnect();
    /// Every call then fails until `reconnect`, so that a run sets again what the new process does not know.
    bool lost_its_process() const;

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
    /// For a call that no sound server keeps waiting. If it times out, a server that the daemon started is replaced.
    template <class Reply>
    Task<Reply> vital(Task<Reply> call) const {
        try {
            co_return co_await std::move(call);
        } catch (const Error& error) {
            if (error.cause() == Cause::timeout) end_as_hung();
            throw;
        }
    }
    /// For a call that moves an axis. A server may answer nothing else until it ends, which is then no sign of a hang.
    Task<> as_move(Task<> move) const;
    bool has_moved_since(Duration time) const;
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
    struct Moves;
    using Work = std::function<grpc::Status(Stub&, grpc::ClientContext&)>;

    Task<> run(std::string what, Duration working_time, Work work) const;
    void end_as_hung() const;

    std::string name_;
    std::shared_ptr<DriverProcess> process_;  ///< Null where someone else starts the server.
    std::optional<int> instance_;             ///< Of that process, at the last `reconnect`.
    std::shared_ptr<const Endpoint> endpoint_;
    std::shared_ptr<Connection> connection_;
    std::shared_ptr<Moves> moves_;
};

}  // namespace lightbench::drivers::remote
