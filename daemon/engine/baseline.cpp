#include "daemon/engine/baseline.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lightbench::daemon {

using Json = nlohmann::json;

store::Event baseline_event(store::RunId run, const Settings& settings) {
    Json json = Json::object();
    for (const auto& [parameter, value] : settings) {
        const auto* text = std::get_if<std::string>(&value);
        json[parameter->name] = text != nullptr ? Json(*text) : Json(numbers_in(value));
    }
    return {run, "daemon", "found", json.dump()};
}

Settings stored_baseline(store::Reader& reader, store::RunId run, const Catalog& catalog) {
    Settings settings;
    for (const store::Event& event : reader.events(run, -1)) {
        if (event.action != "found") continue;
        const Json json = Json::parse(event.detail);
        for (const auto& [name, value] : json.items()) {
            assign(settings,
                   {&catalog.at(name), value.is_string() ? Value(value.get<std::string>()) : value_of(value)});
        }
    }
    return settings;
}

Settings last_request(store::Reader& reader, const store::Run& run, const Catalog& catalog) {
    // A group of points ends with the one that was asked for, and has at most a dark and a reference before it.
    const store::Table table = reader.points(run.id, run.points - 3, run.points);
    const auto* kinds = table.find("kind", store::Role::about);
    Settings settings;
    for (std::size_t row = 0; row < table.points.size(); ++row) {
        if (kinds != nullptr && (*kinds)[row] != store::Cell()) continue;
        for (std::size_t column = 0; column < table.columns.size(); ++column) {
            const store::Cell& cell = table.cells[column][row];
            if (table.columns[column].role != store::Role::asked || cell == store::Cell()) continue;
            const Parameter& parameter = catalog.at(table.columns[column].name);
            if (parameter.role == Parameter::Role::picture) continue;
            const auto* number = std::get_if<double>(&cell);
            assign(settings,
                   {&parameter, number != nullptr ? Value(*number) : parameter.parse(std::get<std::string>(cell))});
        }
    }
    for (const Assignment& selector : Settings(settings)) {
        if (selector.parameter->role != Parameter::Role::selector) continue;
        std::erase_if(settings, [&](const Assignment& each) {
            return find_value(selector.parameter->option(selector.value).settings, each.parameter) != nullptr;
        });
    }
    return settings;
}

}  // namespace lightbench::daemon
