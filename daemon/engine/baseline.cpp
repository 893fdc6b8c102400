#include "daemon/engine/baseline.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {

namespace {

using Json = nlohmann::json;

/// Pictures are left out, since the store has only their names.
Settings asked_at(store::Reader& reader, store::RunId run, std::int64_t point, const Catalog& catalog) {
    const store::Table table = reader.points(run, point, point + 1);
    Settings settings;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        const store::Cell& cell = table.cells[column].at(0);
        if (table.columns[column].role != store::Role::asked || cell == store::Cell()) continue;
        const Parameter& parameter = catalog.at(table.columns[column].name);
        if (parameter.role == Parameter::Role::picture) continue;
        const auto* number = std::get_if<double>(&cell);
        settings.push_back(
            {&parameter, number != nullptr ? Value(*number) : parameter.parse(std::get<std::string>(cell))});
    }
    return settings;
}

void remove(Settings& settings, const Parameter* parameter) {
    std::erase_if(settings, [&](const Assignment& each) { return each.parameter == parameter; });
}

bool implies(const Plan& plan, const Settings& settings, const Assignment& setting) {
    try {
        const Step step = make_step(plan, PointKind::measure, settings);
        const Value* value = find_value(step.settings, setting.parameter);
        return value != nullptr && *value == setting.value;
    } catch (const Error&) {
        return false;  // The step needs the setting.
    }
}

Json to_json(const Settings& settings) {
    Json json = Json::object();
    for (const auto& [parameter, value] : settings) {
        if (std::holds_alternative<Picture>(value)) continue;
        const auto* text = std::get_if<std::string>(&value);
        json[parameter->name] = text != nullptr ? Json(*text) : Json(numbers_in(value));
    }
    return json;
}

void assign_all(Settings& settings, const Json& json, const Catalog& catalog) {
    for (const auto& [name, value] : json.items()) {
        const Parameter* parameter = catalog.find(name);
        if (parameter == nullptr) continue;
        assign(settings, {parameter, value.is_string() ? Value(value.get<std::string>()) : value_of(value)});
    }
}

/// What the script asked for at the last of these steps.
Settings request_of_last(store::Reader& reader, const store::Run& run, const Plan& plan, std::int64_t steps_done) {
    if (steps_done == 0) return plan.fixed;
    const Settings asked = asked_at(reader, run.id, plan.interleaving.points_for(steps_done) - 1, plan.bench.catalog);
    Settings settings = plan.fixed;
    for (const Assignment& setting : asked) assign(settings, setting);
    for (const auto& [selector, choice] : asked) {
        if (selector->role != Parameter::Role::selector) continue;
        for (const Assignment& implied : selector->option(choice).settings) remove(settings, implied.parameter);
    }
    // A meter's wavelength or a shutter that only followed must go on following.
    for (const auto& [parameter, value] : asked) {
        const bool may_follow = parameter->role == Parameter::Role::meter_wavelength ||
                                parameter->role == Parameter::Role::passing || parameter->role == Parameter::Role::gate;
        if (!may_follow || parameter->is_emission() || plan.names(parameter)) continue;
        Settings without = settings;
        remove(without, parameter);
        if (implies(plan, without, {parameter, value})) settings = std::move(without);
    }
    return settings;
}

}  // namespace

store::Event baseline_event(store::RunId run, const Settings& settings) {
    return {run, "daemon", "found", to_json(settings).dump()};
}

Settings stored_baseline(store::Reader& reader, store::RunId run, const Catalog& catalog) {
    Settings settings;
    for (const store::Event& event : reader.events(run, -1)) {
        if (event.action == "found") assign_all(settings, Json::parse(event.detail), catalog);
    }
    return settings;
}

store::Event adjustment_event(store::RunId run, const std::string& client, std::int64_t points,
                              const Settings& changes) {
    return {run, client, "adjust", Json{{"points", points}, {"set", to_json(changes)}}.dump()};
}

Settings last_request(store::Reader& reader, const store::Run& run, const Plan& plan) {
    const std::int64_t steps_done = plan.interleaving.locate(run.points).first;
    Settings settings = request_of_last(reader, run, plan, steps_done);
    for (const store::Event& event : reader.events(run.id, -1)) {
        if (event.action != "adjust") continue;
        const Json json = Json::parse(event.detail);
        if (json.at("points").get<std::int64_t>() >= plan.interleaving.points_for(steps_done))
            assign_all(settings, json.at("set"), plan.bench.catalog);
    }
    return settings;
}

}  // namespace lightbench::daemon
