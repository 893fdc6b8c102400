#pragma once

#include <list>
#include <optional>

#include "common/descriptor.hpp"
#include "sim/bench/loop.hpp"

namespace lightbench::virtual_bench {

/// A Unix socket that answers each line with a line.
class ControlSocket {
public:
    ControlSocket(Loop& loop, const std::filesystem::path& path, std::function<std::string(const std::string&)> answer);

private:
    struct Client {
        Descriptor socket;
        std::string received;
        Loop::Handle reading;
    };
    void serve(std::list<Client>::iterator client);

    std::function<std::string(const std::string&)> answer_;
    Descriptor listener_;
    Loop::Handle accepting_;
    std::list<Client> clients_;
};

/// The answer to `line`, or no value if nothing answers at `path`.
std::optional<std::string> ask_control(const std::filesystem::path& path, const std::string& line);

}  // namespace lightbench::virtual_bench
