#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace lightbench {

/// Users' text need not be UTF-8, so bytes that are not become replacement characters. An `indent` of -1 gives one
/// line.
template <class Json>
std::string dumped(const Json& json, int indent = -1) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace lightbench
