#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include "daemon/daemon.hpp"
#include "lightbench/v1/types.pb.h"

// What every service does with a call.
namespace lightbench::daemon {

/// The status for a failure; it adds the cause to the trailing metadata.
grpc::Status to_status(grpc::ServerContextBase& context, const std::exception_ptr& failure);

/// What a call needs to be allowed.
enum class Right { watch, command };

/// Refuses a caller who lacks the right.
void authorize(const grpc::ServerContextBase& context, Right right);
/// Whether the call came through the Unix socket, and so from the daemon's own user or the group that it is shared
/// with.
bool is_local(const grpc::ServerContextBase& context);
/// Whether the console made the call for a page.
bool is_relayed(const grpc::ServerContextBase& context);
/// Refuses a call that is not local.
void require_local(const grpc::ServerContextBase& context);
/// A path on the daemon's disk, which is closed to the network and to a group.
std::filesystem::path local_path(const grpc::ServerContextBase& context, const std::filesystem::path& path);

std::string client_of(const grpc::ServerContextBase& context);

template <class Action>
grpc::Status answer(grpc::ServerContextBase* context, Right right, Action action) {
    try {
        authorize(*context, right);
        action();
        return grpc::Status::OK;
    } catch (...) {
        return to_status(*context, std::current_exception());
    }
}

/// Throws if the client has gone.
template <class Message>
void send(grpc::ServerWriter<Message>& stream, const Message& message) {
    if (!stream.Write(message)) throw Error(Cause::cancelled, "the client has gone");
}

File open_source(const grpc::ServerContextBase& context, const v1::Source& source);

}  // namespace lightbench::daemon
