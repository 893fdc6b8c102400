#include "daemon/store/columns.hpp"

namespace lightbench::store {

std::size_t Columns::position(const Column& column) {
    const std::lock_guard lock(mutex_);
    auto& positions = positions_.at(static_cast<std::size_t>(column.role));
    const auto [entry, is_new] = positions.try_emplace(column.name, columns_.size());
    if (is_new) columns_.push_back(column);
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

}  // namespace lightbench::store
