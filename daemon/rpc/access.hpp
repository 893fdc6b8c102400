#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace grpc {
class ServerCredentials;
}

// Who may call, besides the daemon's own user. docs/network.md describes the files in DATA/access.
namespace lightbench::daemon {

/// Refuses an address that is malformed, and access files that are missing or that others can read.
void check_network_access(const std::string& address, const std::filesystem::path& data);

/// Credentials that turn away every call without a token, and that use TLS even on loopback, where another user could
/// take the port and collect tokens. Call it once, before serving.
std::shared_ptr<grpc::ServerCredentials> open_to_network(const std::filesystem::path& data);

/// Lets the group open the socket. gRPC does not tell which user calls, so from then on no caller's path is opened:
/// a member could otherwise read the tokens, or write into the store.
void share_with_group(const std::filesystem::path& socket);
bool is_shared_with_group();

}  // namespace lightbench::daemon
