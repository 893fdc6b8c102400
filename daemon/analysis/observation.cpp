#include "daemon/analysis/observation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::daemon {
namespace {

using store::Role;

constexpr std::array<std::string_view, 4> kind_names{"measure", "dark", "reference", "calibration"};

}  // namespace

std::string_view name_of(PointKind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

PointKind kind_named(std::string_view name) {
    const auto* found = std::ranges::find(kind_names, name);
    return found == kind_names.end() ? PointKind::measure : static_cast<PointKind>(found - kind_names.begin());
}

Observation::Observation(store::Columns& columns, const store::Table& table, std::size_t row) : Observation(columns) {
    for (std::size_t index = 0; index < table.columns.size(); ++index)
        put(table.columns[index], table.cells[index].at(row));
    if (const std::string* name = text("kind", Role::about)) kind = kind_named(*name);
}

const store::Cell& Observation::cell(std::string_view name, Role role) const {
    static const store::Cell none;
    const auto position = columns_->find(name, role);
    return position && *position < point.cells.size() ? point.cells[*position] : none;
}

std::optional<double> Observation::number(std::string_view name, Role role) const {
    const auto* value = std::get_if<double>(&cell(name, role));
    return value != nullptr ? std::optional(*value) : std::nullopt;
}

const std::string* Observation::text(std::string_view name, Role role) const {
    return std::get_if<std::string>(&cell(name, role));
}

const std::vector<double>* Observation::array(std::string_view name) const {
    const auto* values = std::get_if<store::Array>(&cell(name));
    return values != nullptr ? values->get() : nullptr;
}

const Capture* Observation::capture(std::string_view camera) const {
    const auto found = std::ranges::find(captures, camera, &Capture::camera);
    return found == captures.end() || found->frames.empty() ? nullptr : &*found;
}

std::vector<std::pair<store::Column, store::Cell>> Observation::values() const {
    const std::vector<store::Column> columns = columns_->from(0);
    std::vector<std::pair<store::Column, store::Cell>> found;
    for (std::size_t index = 0; index < point.cells.size(); ++index) {
        if (point.cells[index] != store::Cell()) found.emplace_back(columns[index], point.cells[index]);
    }
    return found;
}

std::size_t Observation::bytes() const {
    std::size_t sum = 0;
    for (const Capture& capture : captures) {
        for (const Frame& frame : capture.frames)
            sum += frame.pixels.visit([](const auto& pixels) { return pixels.values().size_bytes(); });
    }
    for (const store::Cell& cell : point.cells) {
        if (const auto* values = std::get_if<store::Array>(&cell)) sum += (*values)->size() * sizeof(double);
    }
    return sum;
}

void Observation::put(const store::Column& column, store::Cell cell) {
    if (const auto* value = std::get_if<double>(&cell); value != nullptr && !std::isfinite(*value)) cell = {};
    point.put(columns_->position(column), std::move(cell));
}

void Observation::add_fault(std::string_view cause) {
    const std::string* earlier = text("fault", Role::about);
    put({.name = "fault", .role = Role::about, .derived = true},
        earlier != nullptr ? fmt::format("{}{} {}", *earlier, earlier->ends_with('.') ? "" : ";", cause)
                           : std::string(cause));
}

}  // namespace lightbench::daemon
