#pragma once

#include <map>

#include "daemon/bench/instrument.hpp"

namespace lightbench::daemon {

/// The `features` of a camera's entry that can change its frames, as text. Those of its link are left out.
inline std::string features_of(const Instrument& camera) {
    const auto node = camera.options().find("features");
    if (!node) return {};
    std::map<std::string, std::string> sorted;
    for (const auto& [name, value] : node->entries()) {
        if (!name.starts_with("Gev") && !name.starts_with("DeviceLink")) sorted[name] = value.text();
    }
    std::string text;
    for (const auto& [name, value] : sorted)
        text.append(text.empty() ? "" : ", ").append(name).append(" ").append(value);
    return text;
}

}  // namespace lightbench::daemon
