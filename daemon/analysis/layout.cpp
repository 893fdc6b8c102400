#include "daemon/analysis/layout.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::daemon {

const store::Column* RunLayout::find(std::string_view name, store::Role role) const {
    for (const std::string_view wanted : {name, name.substr(0, name.find('@'))}) {
        const auto found = std::ranges::find_if(
            columns, [&](const store::Column& column) { return column.name == wanted && column.role == role; });
        if (found != columns.end()) return &*found;
    }
    return nullptr;
}

const store::Column& RunLayout::result(std::string_view name, const yaml::Node& node) const {
    if (const store::Column* found = find(name)) return *found;
    std::vector<std::string> names;
    for (const store::Column& column : columns) {
        if (column.role == store::Role::result) names.push_back(column.name);
    }
    node.fail(fmt::format("the run sets, measures and computes no '{}'", name), suggest(name, names));
}

const SensorFormat& RunLayout::camera(const yaml::Node& name) const {
    const auto found = cameras.find(name.text());
    if (found != cameras.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(cameras.size());
    for (const auto& entry : cameras) names.push_back(entry.first);
    name.fail(fmt::format("the run measures no camera '{}'", name.text()),
              names.empty() ? "Add it to 'measure'" : suggest(name.text(), names));
}

void RunLayout::add(const Analysis& analysis) {
    const std::vector<std::string> inputs = analysis.inputs();
    const bool is_per_pass = analysis.is_per_pass() ||
                             std::ranges::any_of(inputs, [&](const auto& input) { return per_pass.contains(input); });
    for (store::Column& output : analysis.outputs()) {
        sources[output.name] = inputs;
        if (analysis.keeps_dark()) keeping_dark.insert(output.name);
        if (is_per_pass) per_pass.insert(output.name);
        columns.push_back(std::move(output));
    }
}

}  // namespace lightbench::daemon
