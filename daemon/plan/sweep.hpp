#pragma once

#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// The values of one parameter along one entry of a sweep. A range is never written out.
class Series {
public:
    Series(const Parameter& parameter, std::vector<Value> listed)
        : parameter_(&parameter), listed_(std::move(listed)), size_(std::ssize(listed_)) {}
    /// From a list, or from `{from, to, points or step, spacing, fly}`.
    Series(const Parameter& parameter, const yaml::Node& node);

    const Parameter& parameter() const { return *parameter_; }
    std::int64_t size() const { return size_; }
    Value operator[](std::int64_t index) const;
    /// From each value to the next, with its sign. Zero unless it is an even range.
    double spacing() const;
    /// Where it says `fly: true`, if it does.
    const std::optional<yaml::Node>& flown() const { return flown_; }

private:
    void parse_range(const yaml::Node& node);

    const Parameter* parameter_;
    std::vector<Value> listed_;
    std::int64_t size_ = 0;
    double first_ = 0;
    double last_ = 0;
    bool logarithmic_ = false;
    double decimal_scale_ = 0;
    std::optional<yaml::Node> flown_;
};

/// The order in which `size` things are visited for a seed, computed one at a time.
std::int64_t shuffled(std::int64_t index, std::int64_t size, std::uint64_t seed);

/// Nested entries, outermost first; the series of one entry move together.
class Sweep {
public:
    static constexpr std::int64_t most_points = 1'000'000'000'000;

    struct Entry {
        std::vector<Series> series;  ///< None for a repeat.
        std::int64_t size = 0;
        bool snake = false;
        std::optional<std::uint64_t> shuffle;
        Place place;
    };

    /// An index along each entry.
    using Coordinates = std::vector<std::int64_t>;

    Sweep() = default;
    /// From a plan's `sweep`, `snake` and `shuffle`.
    Sweep(const yaml::Node& plan, const Catalog& catalog);

    const std::vector<Entry>& entries() const { return entries_; }
    std::int64_t size() const { return size_; }
    /// Whether the innermost entry is taken from end to end.
    bool has_rows() const { return !entries_.empty() && !shuffle_ && !entries_.back().shuffle; }
    /// The entries, as the store keeps them.
    std::vector<store::SweepAxis> axes() const;

    /// Where the sweep is at its `step`th step.
    void locate(std::int64_t step, Coordinates& at) const;
    /// The place of `at` in the grid, counted as if nothing were snaked or shuffled.
    std::int64_t flat_index(const Coordinates& at) const;
    void append_settings(const Coordinates& at, Settings& settings) const;

private:
    std::vector<Entry> entries_;
    std::int64_t size_ = 1;
    std::optional<std::uint64_t> shuffle_;
};

}  // namespace lightbench::daemon
