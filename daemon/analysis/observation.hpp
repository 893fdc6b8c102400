#pragma once

#include <stop_token>

#include "common/sensor.hpp"
#include "daemon/store/columns.hpp"

namespace lightbench::daemon {

enum class PointKind { measure, dark, reference, calibration };

/// As in the column "kind".
std::string_view name_of(PointKind kind);
PointKind kind_named(std::string_view name);

/// The `about` column that has the part of a point's fault which the bench gave, and which `reprocess` therefore keeps.
inline constexpr const char* absent_readings = "absent_readings";

/// One camera's frames of one point.
struct Capture {
    std::string camera;
    SensorFormat format;
    std::vector<Frame> frames;
    std::vector<Frame> dark;           ///< Of the run's latest dark point, whose exposure may be another.
    std::optional<double> dark_level;  ///< The mean count in the dark at the exposure of `frames`, if it is known.
};

/// A point between the bench and the store. Analyses read its values and frames, and add their results to it.
class Observation {
public:
    explicit Observation(store::Columns& columns, PointKind point_kind = PointKind::measure)
        : kind(point_kind), columns_(&columns) {}
    /// A row of a stored run, without its frames.
    Observation(store::Columns& columns, const store::Table& table, std::size_t row);

    /// Empty if the point has no such value.
    const store::Cell& cell(std::string_view name, store::Role role = store::Role::result) const;
    std::optional<double> number(std::string_view name, store::Role role = store::Role::result) const;
    /// These give null if the point has no such value.
    const std::string* text(std::string_view name, store::Role role = store::Role::result) const;
    const std::vector<double>* array(std::string_view name) const;
    const Capture* capture(std::string_view camera) const;
    /// Every value that it has.
    std::vector<std::pair<store::Column, store::Cell>> values() const;

    /// A number that is not finite is left out.
    void put(const store::Column& column, store::Cell cell);
    /// Adds to the point's "fault" why one of its values is absent.
    void add_fault(std::string_view cause);

    /// The memory that its frames and arrays take.
    std::size_t bytes() const;

    PointKind kind;
    store::Point point;
    std::vector<Capture> captures;
    std::stop_token stopped;  ///< Once its run is stopped, an analysis that waits for something gives up soon.

private:
    store::Columns* columns_;
};

}  // namespace lightbench::daemon
