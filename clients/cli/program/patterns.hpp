#pragma once

#include <vector>

#include "lightbench/v1/bench.pb.h"

namespace lightbench::cli {

/// Takes each projector's `pattern` out of `settings`, and reads the file that it names. The daemon may be unable to
/// reach that file, so it is sent the image.
std::vector<v1::ShowRequest> take_patterns(v1::Settings& settings, const v1::DeviceList& bench);

}  // namespace lightbench::cli
