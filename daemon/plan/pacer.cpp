#include "daemon/plan/pacer.hpp"

#include <algorithm>

#include "daemon/plan/flight/flight.hpp"
#include "daemon/plan/pattern_pacer.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {
namespace {

bool is_plain_measurement(const Step& step) {
    return step.kind == PointKind::measure && step.detects && step.reading == nullptr && step.visits.empty();
}

bool differs_only_in(const std::vector<const Parameter*>& paced, const Step& one, const Step& other) {
    return std::ranges::equal(one.settings, other.settings, [&](const Assignment& first, const Assignment& second) {
        return first.parameter == second.parameter &&
               (std::ranges::count(paced, first.parameter) > 0 || first.value == second.value);
    });
}

bool can_begin_burst(const Plan& plan, const Step& step) {
    return plan.pacer && is_plain_measurement(step) && plan.pacer->admits({}, step);
}

}  // namespace

std::shared_ptr<const Pacer> choose_pacer(const Plan& plan, const yaml::Node& file) {
    const auto timing = file.find("timing");
    if (timing && timing->choice({"auto", "stepped"}) == 1) return nullptr;
    if (auto flight = flight_in_sweep(plan)) return flight;
    return pattern_pacer(plan);
}

void extend_burst(const Plan& plan, std::vector<Step>& steps,
                  const std::function<std::optional<Step>(std::int64_t)>& next) {
    if (!can_begin_burst(plan, steps.front())) return;
    while (std::optional<Step> step = next(std::ssize(steps))) {
        if (!is_plain_measurement(*step) || !differs_only_in(plan.pacer->paced, steps.front(), *step) ||
            !plan.pacer->admits(steps, *step))
            return;
        steps.push_back(std::move(*step));
    }
}

bool is_paced(const Plan& plan, Burst steps) {
    return can_begin_burst(plan, steps.front()) && steps.size() >= plan.pacer->fewest;
}

Settings settings_before(const Pacer& pacer, Burst burst) {
    Settings settings = burst.front().settings;
    std::erase_if(settings,
                  [&](const Assignment& each) { return std::ranges::count(pacer.paced, each.parameter) > 0; });
    for (Assignment& setting : pacer.before(burst)) {
        setting.parameter->check(setting.value);
        settings.push_back(std::move(setting));
    }
    for (const auto& [parameter, value] : pacer.after(burst)) parameter->check(value);
    return settings;
}

}  // namespace lightbench::daemon
