#pragma once

#include "daemon/engine/progress.hpp"
#include "daemon/loop.hpp"
#include "daemon/safety/control.hpp"
#include "daemon/store/store.hpp"

namespace lightbench::daemon {

class Notifier;

/// What the engine works with.
struct Facilities {
    const Loop& loop;
    store::Store& store;
    Progress& progress;
    twin::Twin& twin;
    Bench& bench;
    Control& control;
    Notifier& notifier;
};

}  // namespace lightbench::daemon
