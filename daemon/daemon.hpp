#pragma once

#include <atomic>

#include "daemon/engine/intake.hpp"
#include "daemon/folder_lock.hpp"
#include "daemon/hooks/notifier.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon {

class Guardian;

struct DaemonOptions {
    std::filesystem::path data;
    std::filesystem::path bench;  ///< Empty to serve only the store.
    bool attached = false;        ///< Started by one command, for as long as that lasts.
};

/// The bench, and all that commands it.
struct Controller {
    Controller(BenchFile& file, const Loop& loop, store::Store& store, Progress& progress, twin::Twin& twin,
               bool attached);

    Bench bench;
    Control control;
    Notifier notifier;
    Facilities facilities;
    Engine engine;
    Intake intake;
};

/// Everything that the servers offer. It is never destroyed: the process exits after `shut_down`.
class Daemon {
public:
    /// Returns with every instrument connected and dark.
    explicit Daemon(const DaemonOptions& options);

    /// Ends the run with `status`, and turns the light off. Throws if that is not confirmed.
    void shut_down(store::Status status, const Error& why);
    bool stopping() const { return stopping_; }

    /// Refuses if there is no bench.
    Controller& controller() const;
    bool has_bench() const { return controller_ != nullptr; }
    store::Reader reader() const { return store::Reader(store.folder()); }

private:
    void open_bench(const DaemonOptions& options);
    void connect(BenchFile& file, bool attached);

    FolderLock lock_;

public:
    const Loop& loop;
    store::Store store;
    Progress progress;
    twin::Twin twin;

private:
    Descriptor registration_;
    Descriptor virtual_bench_;
    Guardian* guardian_ = nullptr;
    Controller* controller_ = nullptr;
    std::atomic<bool> stopping_ = false;
};

}  // namespace lightbench::daemon
