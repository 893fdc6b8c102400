#pragma once

#include <string>
#include <vector>

#include "common/yaml.hpp"

// Hooks tell somebody what has become of a run or of the light. docs/overnight.md describes them.
namespace lightbench::daemon {

/// An entry of a bench file's `hooks`. It has a command, a URL, or a file that holds the URL.
struct Hook {
    std::vector<std::string> when;  ///< Of "ended", "failed", "waiting" and "light".
    std::vector<std::string> command;
    std::string url;
    std::string url_file;  ///< It is read only when it is needed, so that no run keeps a copy of the secret.
    std::string folder;    ///< That of the bench file.
    Duration timeout;
    Place place;
};

std::vector<Hook> read_hooks(const std::optional<yaml::Node>& list);

/// For each hook whose program or file is missing. That is no reason to refuse a run.
std::vector<std::string> warnings_about(const std::vector<Hook>& hooks);

}  // namespace lightbench::daemon
