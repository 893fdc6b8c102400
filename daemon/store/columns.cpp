#include "daemon/store/columns.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace lightbench::store {

std::size_t Columns::position(const Column& column) {
    const std::lock_guard lock(mutex_);
    auto& positions = positions_.at(static_cast<std::size_t>(column.role));
    const auto [entry, is_new] = positions.try_emplace(column.name, columns_.size());
    if (is_new) columns_.push_back(column);
    const auto& axis = columns_[entry->second].axis;
    if (axis != column.axis && !(axis && column.axis && *axis == *column.axis)) {
        throw Error(Cause::bad_input, column.name + " no longer has the axis that it had earlier in the run",
                    "Put its settings back, or start a new run");
    }
    return entry->second;
}

std::optional<std::size_t> Columns::find(std::string_view name, Role role) const {
    const std::lock_guard lock(mutex_);
    const auto& positions = positions_.at(static_cast<std::size_t>(role));
    const auto found = positions.find(name);
    return found == positions.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Column> Columns::from(std::size_t first) const {
    const std::lock_guard lock(mutex_);
    return {columns_.begin() + static_cast<std::ptrdiff_t>(first), columns_.end()};
}

std::string axis_name(std::span<const Column> columns, const Column& column) {
    const auto first =
        std::ranges::find_if(columns, [&](const Column& other) { return other.axis && *other.axis == *column.axis; });
    const auto usual = [](const Column& each) {
        return each.name.substr(0, each.name.find('.')) + "." + each.axis->name;
    };
    const bool is_taken = std::ranges::any_of(columns, [&](const Column& other) {
        return other.name == usual(*first) || (&other < &*first && other.axis && usual(other) == usual(*first));
    });
    return is_taken ? first->name + "." + column.axis->name : usual(*first);
}

bool is_computed_result(std::span<const Column> columns, const Column& column) {
    const std::string exposure = column.name.substr(0, column.name.find('.')) + ".exposure";
    return column.derived && column.role == Role::result && std::ranges::count(columns, exposure, &Column::name) == 0;
}

}  // namespace lightbench::store
