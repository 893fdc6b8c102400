#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>

#include "clients/cli/program/command.hpp"
#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "lightbench/v1/types.pb.h"

namespace lightbench::cli {

/// A connection to the data folder's daemon. If none runs, it starts one that lasts as long as this does.
class Session {
public:
    explicit Session(const Options& options);
    /// Null if no daemon serves the folder. It starts none.
    static std::unique_ptr<Session> join(const std::filesystem::path& data);
    ~Session();
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    /// Whether the daemon ends with this command.
    bool owns_daemon() const { return process_ != 0; }

    /// Such as `call(&v1::Bench::Stub::Get, request)`. A failure is thrown as an Error.
    template <class Stub, class Request, class Reply>
    Reply call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
               const Request& request = {}) const {
        Stub stub(channel_);
        const auto context = new_context();
        Reply reply;
        check((stub.*method)(context.get(), request, &reply), *context);
        return reply;
    }

    /// Hands each message of a stream to `take`. `context` lets another thread cancel it.
    template <class Stub, class Request, class Message, class Take>
    void stream(std::unique_ptr<grpc::ClientReader<Message>> (Stub::*method)(grpc::ClientContext*, const Request&),
                const Request& request, Take take, std::shared_ptr<grpc::ClientContext> context = nullptr) const {
        Stub stub(channel_);
        if (!context) context = new_context();
        const auto reader = (stub.*method)(context.get(), request);
        for (Message message; reader->Read(&message);) take(message);
        check(reader->Finish(), *context);
    }

    std::shared_ptr<grpc::ClientContext> new_context() const;

private:
    Session();
    bool join_daemon(const Options& options);
    void start_daemon(const Options& options);
    void open_channel(const Options& options);
    static void check(const grpc::Status& status, const grpc::ClientContext& context);

    std::string client_;
    std::optional<SocketPath> socket_;
    std::shared_ptr<grpc::Channel> channel_;
    int process_ = 0;
    Descriptor lifeline_;
};

v1::RunRequest run_request(std::int64_t run);

/// Has `lightbenchd` do one job on the store as this user, for a daemon that is shared and so writes no file for us.
void run_daemon_program(const Options& options, std::vector<std::string> job);

}  // namespace lightbench::cli
