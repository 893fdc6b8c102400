#pragma once

#include "sim/bench/served.hpp"

namespace lightbench::virtual_bench {

class Slm;
class TriggerLine;

/// The camera at the end of the light path. Its own switches are "diffuser" and "careless".
class Camera : public Served {
public:
    /// The operator puts in a task's device, unless careless.
    virtual void put_in(const std::string& task) = 0;
    /// Joins the line to its input "in".
    virtual void listen_to(TriggerLine& line) = 0;
    virtual const std::map<std::string, double>& hidden_errors() const = 0;
};

/// From the file's `camera`, `light_path` or `chip`, and `hidden`. With an `slm`, it looks at that instead.
std::unique_ptr<Camera> make_camera(const yaml::Node& root, const Wiring& wiring, std::uint64_t seed,
                                    const Instruments& instruments, const Slm* slm);

}  // namespace lightbench::virtual_bench
