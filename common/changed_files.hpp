#pragma once

#include <optional>
#include <string>

#include "common/files.hpp"

namespace lightbench {

/// The path of a file of the set that now says something else on disk. Comments in YAML do not count.
std::optional<std::string> first_changed(const FileSet& files);

}  // namespace lightbench
