#include "packaging/schemas/outline.hpp"

#include <algorithm>

namespace lightbench::schemas {

Outline& only(std::vector<Outline>& outlines) { return outlines.empty() ? outlines.emplace_back() : outlines.front(); }

Json schema_of(const Outline& outline) {
    Json schema = Json::object();
    const auto add = [&](const char* keyword, const std::vector<Outline>& outlines) {
        if (outlines.empty()) return;
        if (Json inner = schema_of(outlines.front()); !inner.empty()) schema[keyword] = std::move(inner);
    };
    for (const auto& [key, inner] : outline.keys) schema["properties"][key] = schema_of(inner);
    if (outline.checks_keys && !outline.takes_names) {
        schema["additionalProperties"] = false;
    } else {
        add("additionalProperties", outline.named);
    }
    add("items", outline.item);
    if (!outline.choices.empty() && std::ranges::none_of(outline.choices, is_users))
        schema["examples"] = outline.choices;
    return schema;
}

}  // namespace lightbench::schemas
