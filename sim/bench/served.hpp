#pragma once

#include <filesystem>

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// A detector that is served as a remote device, where other instruments have a port.
class Served {
public:
    virtual ~Served() = default;

    virtual void serve(const std::filesystem::path& socket) = 0;
    /// "hung", "unplugged", or a switch of its own.
    virtual void set(const std::string& key, bool on) = 0;
    virtual Emulator::State state() const = 0;
};

}  // namespace lightbench::virtual_bench
