#include "daemon/store/annotations.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench::store {
namespace {

constexpr std::size_t longest_name = 64;
constexpr std::size_t longest_value = 1000;

void require_short(const std::string& text, const std::string& what) {
    if (text.size() > longest_value)
        throw Error(Cause::too_large, what + " has over 1000 bytes", "Put long text in a note");
}

}  // namespace

Event field_event(RunId run, const std::string& actor, const std::string& name, const std::string& value) {
    const auto is_refused = [](unsigned char letter) { return letter <= ' ' || letter == '=' || letter == '"'; };
    if (name.empty() || name.size() > longest_name || std::ranges::any_of(name, is_refused)) {
        throw Error(Cause::bad_input, fmt::format("'{}' cannot be the name of a field", name),
                    "Use up to 64 characters, with no spaces, quotes or '='");
    }
    if (name == "name" || name == "tag" || name == "status")
        throw Error(Cause::bad_input, fmt::format("every run has a {} of its own", name), "Call the field otherwise");
    require_short(value, "the field " + name);
    return {run, actor, "field", fmt::format("{}={}", name, trimmed(value))};
}

Event reject_event(RunId run, const std::string& actor, std::int64_t point, const std::string& reason) {
    require_short(reason, "the reason");
    return {run, actor, "reject", fmt::format("{}: {}", point, trimmed(reason).empty() ? "no reason given" : reason)};
}

Event restore_event(RunId run, const std::string& actor, std::int64_t point) {
    return {run, actor, "restore", std::to_string(point)};
}

}  // namespace lightbench::store
