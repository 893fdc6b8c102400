#include "daemon/plan/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/table.hpp"
#include "daemon/plan/data_set.hpp"

namespace lightbench::daemon {
namespace {

std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
}

std::optional<std::uint64_t> seed_in(const yaml::Node& node) {
    const auto seed = node.find("shuffle");
    if (!seed) return std::nullopt;
    return seed->integer(0, std::int64_t{1} << 53);
}

std::vector<Series> read_points(const yaml::Node& node, const Catalog& catalog) {
    const File file = node.file();
    const Table table = Table::read(file, catalog.names());
    table.refuse_unknown_columns();
    std::vector<Series> series;
    for (std::size_t column = 0; column < table.columns().size(); ++column) {
        if (catalog.find(table.columns()[column].name) == nullptr) continue;
        const Parameter& parameter = catalog.at(table.columns()[column].name);
        std::vector<Value> values;
        values.reserve(table.rows());
        // Rows that name one image share it, since each takes megabytes.
        std::map<std::string, Picture> pictures;
        for (std::size_t row = 0; row < table.rows(); ++row) {
            try {
                const std::string text(table.text(row, column));
                if (parameter.role == Parameter::Role::picture) {
                    if (!pictures.contains(text))
                        pictures[text] = parameter.picture(text, file.sibling(text, table.place(row)));
                    values.emplace_back(pictures.at(text));
                } else {
                    values.push_back(parameter.parse(parameter.numeric ? table.spelt_out(row, column) : text));
                }
            } catch (const FileNotSupplied&) {
                throw;
            } catch (const Error& error) {
                throw error.at(table.place(row));
            }
        }
        series.emplace_back(parameter, std::move(values));
    }
    return series;
}

Sweep::Entry parse_entry(const yaml::Node& node, const Catalog& catalog, bool snake) {
    std::vector<std::string> keys = catalog.names();
    keys.insert(keys.end(), {"points", "repeat", "snake", "shuffle"});
    node.allow_keys(keys);
    Sweep::Entry entry{.snake = node.get("snake", snake), .shuffle = seed_in(node), .place = node.place()};
    for (const auto& [key, value] : node.entries()) {
        if (key == "points") {
            std::ranges::move(read_points(value, catalog), std::back_inserter(entry.series));
        } else if (const Parameter* parameter = catalog.find(key)) {
            entry.series.emplace_back(*parameter, value);
        }
    }
    if (const auto repeat = node.find("repeat")) {
        if (!entry.series.empty())
            repeat->fail("'repeat' shares its entry with a parameter", "Give it an entry of its own");
        entry.size = repeat->integer(1, Sweep::most_points);
    }
    for (const Series& series : entry.series) {
        entry.size = entry.series.front().size();
        if (series.size() == entry.size) continue;
        node.fail(
            fmt::format("{} has {} values and {} has {}, but they move together", entry.series.front().parameter().name,
                        entry.size, series.parameter().name, series.size()),
            "Give them as many values each, or start a new entry with '- ' to nest them");
    }
    if (entry.size == 0) node.fail("this entry of the sweep has no values", "Give it some, or remove it");
    return entry;
}

}  // namespace

Series::Series(const Parameter& parameter, const yaml::Node& node) : parameter_(&parameter) {
    if (node.is_map() && parameter.role == Parameter::Role::picture) {
        listed_ = pictures_in(node, parameter);
        size_ = std::ssize(listed_);
        return;
    }
    if (node.is_map()) {
        parse_range(node);
        return;
    }
    for (const yaml::Node& item : node.one_or_more()) {
        const std::size_t before = listed_.size();
        if (parameter.role == Parameter::Role::selector && item.text().ends_with('*')) {
            const std::string start = item.text().substr(0, item.text().size() - 1);
            std::ranges::copy_if(parameter.choices, std::back_inserter(listed_),
                                 [&](const std::string& choice) { return choice.starts_with(start); });
        }
        if (listed_.size() == before) listed_.push_back(parameter.parse(item));
    }
    size_ = std::ssize(listed_);
}

void Series::parse_range(const yaml::Node& node) {
    node.allow_keys({"from", "to", "points", "step", "spacing", "fly"});
    if (node.get("fly", false)) flown_ = node["fly"];
    const auto end = [&](const char* key) {
        const Value value = parameter_->parse(node[key]);
        if (!std::holds_alternative<double>(value)) node[key].fail("a range needs numbers", "List the values instead");
        return std::get<double>(value);
    };
    first_ = end("from");
    last_ = end("to");
    const auto spacing = node.find("spacing");
    logarithmic_ = spacing && spacing->choice({"linear", "log"}) == 1;
    const auto step = node.find("step");
    if (step.has_value() == node.find("points").has_value())
        node.fail("a range needs either 'points' or 'step'", "Give one of them");
    if (logarithmic_ && (step || first_ * last_ <= 0)) {
        node.fail("logarithmic spacing needs 'points', and ends on the same side of zero", "Change the range");
    }
    if (step) {
        const double stride = step->difference(parameter_->dimension);
        if (stride == 0 || (stride < 0 && last_ > first_))
            step->fail("this step never reaches the end", "Give a step above zero");
        const double strides = std::abs((last_ - first_) / stride);
        if (strides >= Sweep::most_points)
            step->fail("this step makes over 10^12 points", "Check its unit", Cause::too_large);
        const double whole = std::floor(strides * (1 + 1e-12) + 1e-9);
        size_ = static_cast<std::int64_t>(whole) + 1;
        if (strides - whole > 1e-9 + strides * 1e-12) last_ = first_ + std::copysign(whole * stride, last_ - first_);
    } else {
        size_ = node["points"].integer(first_ == last_ ? 1 : 2, Sweep::most_points);
    }
    const double digits = 13 - std::ceil(std::log10(std::max(std::abs(first_), std::abs(last_))));
    if (parameter_->dimension != Dimension::angle && digits >= 0 && digits <= 22)
        decimal_scale_ = std::pow(10.0, digits);
}

Value Series::operator[](std::int64_t index) const {
    if (!listed_.empty()) return listed_[index];
    if (index == 0) return first_;
    if (index == size_ - 1 && (logarithmic_ || decimal_scale_ == 0)) return last_;
    const double share = static_cast<double>(index) / static_cast<double>(size_ - 1);
    if (logarithmic_) return first_ * std::pow(last_ / first_, share);
    const double value = std::lerp(first_, last_, share);
    // Rounded to 13 digits, the fifth micrometre is the 5e-6 that people will query for. Adding zero undoes a -0.
    return decimal_scale_ == 0 ? value : std::round(value * decimal_scale_) / decimal_scale_ + 0.0;
}

double Series::spacing() const {
    return listed_.empty() && !logarithmic_ && size_ > 1 ? (last_ - first_) / static_cast<double>(size_ - 1) : 0;
}

std::int64_t shuffled(std::int64_t index, std::int64_t size, std::uint64_t seed) {
    // A Feistel network permutes a power of four; walking its cycle keeps within `size`.
    const auto half = std::max<unsigned>(2, (std::bit_width(static_cast<std::uint64_t>(size)) + 1) / 2);
    const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
    auto value = static_cast<std::uint64_t>(index);
    do {
        for (std::uint64_t round = 1; round <= 6; ++round) {
            const std::uint64_t low = value & mask;
            value = low << half | ((value >> half) ^ (mix(low + mix(seed * 8 + round)) & mask));
        }
    } while (value >= static_cast<std::uint64_t>(size));
    return static_cast<std::int64_t>(value);
}

Sweep::Sweep(const yaml::Node& plan, const Catalog& catalog) : shuffle_(seed_in(plan)) {
    const auto sweep = plan.find("sweep");
    if (!sweep) return;
    for (const yaml::Node& node : sweep->items()) {
        const Entry& entry = entries_.emplace_back(parse_entry(node, catalog, plan.get("snake", false)));
        if (entry.size > most_points / size_)
            node.fail("the sweep has over 10^12 points", "Use fewer", Cause::too_large);
        size_ *= entry.size;
    }
}

std::vector<store::SweepAxis> Sweep::axes() const {
    std::vector<store::SweepAxis> axes;
    for (const Entry& entry : entries_) {
        store::SweepAxis& axis = axes.emplace_back(store::SweepAxis{{}, entry.size});
        for (const Series& series : entry.series) axis.names.push_back(series.parameter().name);
    }
    return axes;
}

void Sweep::locate(std::int64_t step, Coordinates& at) const {
    if (shuffle_) step = shuffled(step, size_, *shuffle_);
    at.resize(entries_.size());
    for (std::size_t level = entries_.size(); level-- > 0;) {
        const Entry& entry = entries_[level];
        at[level] = step % entry.size;
        step /= entry.size;
        // What is left of `step` counts the passes along this entry.
        if (entry.snake && step % 2 == 1) at[level] = entry.size - 1 - at[level];
        if (entry.shuffle) at[level] = shuffled(at[level], entry.size, *entry.shuffle + mix(step));
    }
}

std::int64_t Sweep::flat_index(const Coordinates& at) const {
    std::int64_t index = 0;
    for (std::size_t level = 0; level < entries_.size(); ++level) index = index * entries_[level].size + at[level];
    return index;
}

void Sweep::append_settings(const Coordinates& at, Settings& settings) const {
    for (std::size_t level = 0; level < entries_.size(); ++level) {
        for (const Series& series : entries_[level].series)
            settings.push_back({&series.parameter(), series[at[level]]});
    }
}

}  // namespace lightbench::daemon
