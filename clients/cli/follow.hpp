#pragma once

#include "clients/cli/session.hpp"

namespace lightbench::cli {

/// Who confirms an operator step. A virtual bench has its own operator, who needs no time.
enum class Operator { person, virtual_one };

struct Following {
    std::int64_t run = 0;
    std::int64_t first_point = 0;
    bool json = false;
    bool in_charge = true;  ///< Ctrl-C pauses the run, and Enter confirms an operator step.
    double expected_seconds = 0;
    std::function<void()> now_and_then;  ///< Called about once a second while points arrive, on a clear line.
    Operator confirmed_by = Operator::person;
};

/// Shows a run's progress, or its points, until it stops. Throws unless it is completed.
void follow(const Session& session, const Following& following);

}  // namespace lightbench::cli
