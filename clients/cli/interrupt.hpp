#pragma once

#include <functional>
#include <thread>

#include "common/descriptor.hpp"

namespace lightbench::cli {

/// While it lives, the first Ctrl-C calls `action` on another thread, and the second ends the program.
class OnInterrupt {
public:
    explicit OnInterrupt(std::function<void()> action);
    ~OnInterrupt();

private:
    Descriptor heard_;
    Descriptor told_;
    std::thread thread_;
};

}  // namespace lightbench::cli
