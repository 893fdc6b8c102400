#include "daemon/store/packed_columns.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace lightbench::store {
namespace {

constexpr std::int64_t rows_at_once = 4096;

using KnownTexts = std::unordered_map<std::string, std::uint32_t>;

void append(PackedColumn& column, KnownTexts& known, const Cell& cell) {
    if (const auto* text = std::get_if<std::string>(&cell)) {
        const auto [entry, is_new] = known.try_emplace(*text, column.texts.size() + 1);
        if (is_new) column.texts.push_back(*text);
        column.text_of_row.resize(column.numbers.size());
        column.text_of_row.push_back(entry->second);
    }
    const auto* number = std::get_if<double>(&cell);
    column.numbers.push_back(number != nullptr ? *number : NAN);
}

/// A bin's mean passes over absent values.
void append_binned(std::vector<double>& means, std::span<const double> values, std::size_t bin) {
    for (std::size_t first = 0; first < values.size(); first += bin) {
        double sum = 0;
        double count = 0;
        for (const double value : values.subspan(first, std::min(bin, values.size() - first))) {
            if (std::isnan(value)) continue;
            sum += value;
            ++count;
        }
        means.push_back(count > 0 ? sum / count : NAN);
    }
}

}  // namespace

std::vector<PackedColumn> read_packed(Reader& reader, RunId run, std::span<const Column> columns,
                                      const PointSelection& points) {
    std::vector<PackedColumn> packed(columns.size() + 1);
    std::vector<KnownTexts> known(columns.size());
    const Cell none;
    const Rejections rejected = points.only_ordinary ? reader.rejections(run) : Rejections();
    const std::int64_t stride = std::min(points.stride, std::max<std::int64_t>(points.end, 1));
    for (std::int64_t first = points.first; first < points.end; first += rows_at_once * stride) {
        Table table =
            reader.points(run, first, std::min(points.end, first + rows_at_once * stride), stride, Arrays::checksums);
        for (std::size_t index = 0; index < table.columns.size(); ++index) {
            if (table.columns[index].axis)
                std::ranges::replace_if(table.cells[index], [&](const Cell& cell) { return cell != none; }, Cell(1.0));
        }
        const std::vector<Cell>* kinds = points.only_ordinary ? table.find("kind", Role::about) : nullptr;
        std::vector<const std::vector<Cell>*> wanted;
        for (const Column& column : columns) wanted.push_back(table.find(column.name, column.role));
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            if ((kinds != nullptr && (*kinds)[row] != none) || rejected.contains(table.points[row])) continue;
            packed.front().numbers.push_back(static_cast<double>(table.points[row]));
            for (std::size_t index = 0; index < wanted.size(); ++index)
                append(packed[index + 1], known[index], wanted[index] != nullptr ? (*wanted[index])[row] : none);
        }
    }
    for (PackedColumn& column : packed) {
        if (!column.texts.empty()) column.text_of_row.resize(column.numbers.size());
    }
    return packed;
}

ArraySample sample_arrays(Reader& reader, RunId run, const Column& column, std::span<const std::int64_t> points,
                          std::size_t most_values) {
    const std::vector<double>& axis = column.axis->values;
    ArraySample sample{.bin = std::max<std::size_t>(1, (axis.size() + most_values - 1) / most_values)};
    append_binned(sample.axis, axis, sample.bin);
    for (const std::int64_t point : points) {
        const std::vector<Array> found = reader.arrays(run, column, point, point + 1);
        if (!found.empty() && found.front()) {
            append_binned(sample.values, *found.front(), sample.bin);
        } else {
            sample.values.resize(sample.values.size() + sample.axis.size(), NAN);
        }
    }
    return sample;
}

}  // namespace lightbench::store
