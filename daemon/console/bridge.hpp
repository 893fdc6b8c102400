#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "common/descriptor.hpp"

namespace grpc {
class Channel;
}

namespace lightbench::daemon::console {

/// Makes a page's calls on the daemon's own gRPC socket, so that a tab is a client like any other. Thread-safe.
class Bridge {
public:
    explicit Bridge(const std::filesystem::path& socket);

    /// `request` is "ID Service/Method", a new line, and the message in protobuf's JSON mapping. The answer is a line
    /// of JSON, and then the replies' `bytes` fields, one after another. It blocks, and never throws.
    std::string call(const std::string& client, std::string_view request) const;
    /// Ends the client's lease and command, if it has either.
    void release(const std::string& client) const;

private:
    SocketPath socket_;
    std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace lightbench::daemon::console
