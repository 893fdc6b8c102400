#pragma once

#include "clients/cli/session.hpp"

namespace lightbench::cli {

/// Otherwise the daemon knows nothing of any laser, and must not call it off.
bool switches_light(const Session& session);

/// Throws the alarm if a daemon that has gone left light on, once its guardian has had time to turn that off.
void refuse_light_left_in(const std::filesystem::path& data);

/// Gives a guardian to any light that a daemon has left, in `data` or in another of this user's folders. It waits a
/// moment, so that the guardian has the ports before a daemon that the command starts asks for them.
void put_out_unattended_light(const std::filesystem::path& data);

void add_stop(const Command& root, Options& options);

}  // namespace lightbench::cli
