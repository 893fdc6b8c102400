#pragma once

#include <filesystem>

#include "common/descriptor.hpp"
#include "daemon/hooks/hook.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::daemon {

/// The daemon's end of the hooks. It passes news to the messenger process and never waits for it, so no hook can hold
/// up a run or the light. With no hooks it does nothing. It lives on the loop.
class Notifier {
public:
    Notifier(std::vector<Hook> hooks, std::string bench, std::filesystem::path data);

    /// From `running` until any other status, the messenger reports the daemon's death as this run's failure.
    void run_is(store::RunId run, const std::string& name, store::Status status, const std::string& message = {});
    /// The run stays in the daemon's hands meanwhile.
    void run_waits(store::RunId run, const std::string& name, const std::string& instruction);
    void light_may_be_on(const std::string& alarm);

private:
    void start_messenger();
    void send(const std::string& message);

    std::vector<Hook> hooks_;
    std::string bench_;
    std::filesystem::path data_;
    Descriptor line_;
    int process_ = 0;
};

}  // namespace lightbench::daemon
