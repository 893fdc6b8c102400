#pragma once

#include <filesystem>
#include <string>

namespace lightbench::cli {

/// Where an example bench lies, built or installed. Refuses a name that has none, with the nearest.
std::filesystem::path example_folder(const std::string& name);

}  // namespace lightbench::cli
