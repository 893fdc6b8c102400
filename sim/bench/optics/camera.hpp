#pragma once

#include <filesystem>

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// The camera at the end of the light path, served as a remote device.
class Camera {
public:
    virtual ~Camera() = default;

    virtual void serve(const std::filesystem::path& socket) = 0;
    /// "hung", "unplugged", "diffuser" or "careless".
    virtual void set(const std::string& key, bool on) = 0;
    /// The operator puts in a task's device, unless careless.
    virtual void put_in(const std::string& task) = 0;
    virtual Emulator::State state() const = 0;
    virtual const std::map<std::string, double>& hidden_errors() const = 0;
};

/// From the file's `camera`, `light_path` or `chip`, and `hidden`.
std::unique_ptr<Camera> make_camera(const yaml::Node& root, const Wiring& wiring, std::uint64_t seed,
                                    const Instruments& instruments);

}  // namespace lightbench::virtual_bench
