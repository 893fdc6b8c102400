#pragma once

#include <functional>
#include <memory>

#include "common/units.hpp"

namespace lightbench::virtual_bench {

/// CLOCK_MONOTONIC.
Duration now();

/// The one thread on which emulators live.
class Loop {
public:
    /// Destroying it cancels what it stands for.
    using Handle = std::shared_ptr<void>;

    Loop();
    ~Loop();

    [[nodiscard]] Handle after(Duration delay, std::function<void()> action);
    /// Calls `action` whenever `descriptor` can be read. Drop the handle before closing it.
    [[nodiscard]] Handle when_readable(int descriptor, std::function<void()> action);
    /// Calls `observer` after every action, before the next can begin.
    void after_each(std::function<void()> observer);
    void stop_on_signals();

    void run();
    /// From any thread.
    void stop();
    /// From any thread: runs `action` while no handler does.
    void exclusively(const std::function<void()>& action);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lightbench::virtual_bench
