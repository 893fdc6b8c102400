#pragma once

#include "common/yaml.hpp"

namespace lightbench::daemon {

/// Refuses if the bench file, or any file that was loaded through it, now says something else on disk: the daemon would
/// go on with the old limits, designs and objects. It reads them all, so call it off the loop.
void require_unchanged_files(const yaml::Node& bench);

}  // namespace lightbench::daemon
