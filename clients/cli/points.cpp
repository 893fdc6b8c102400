#include "clients/cli/points.hpp"

#include <cmath>

namespace lightbench::cli {

v1::PointRange all_points_of(std::int64_t run) {
    v1::PointRange all;
    all.set_run(run);
    return all;
}

const v1::Column& column_named(const v1::Points& points, std::string_view name, std::string_view role) {
    for (const v1::Column& column : points.columns()) {
        if (column.name() == name && column.role() == role) return column;
    }
    return v1::Column::default_instance();
}

double number_at(const v1::Column& column, int row) { return row < column.numbers_size() ? column.numbers(row) : NAN; }

const std::string& text_at(const v1::Column& column, int row) {
    static const std::string none;
    return row < column.texts_size() ? column.texts(row) : none;
}

std::vector<int> ordinary_rows(const v1::Points& points) {
    const v1::Column& kinds = column_named(points, "kind", "about");
    std::vector<int> rows;
    for (int row = 0; row < points.count(); ++row) {
        if (text_at(kinds, row).empty()) rows.push_back(row);
    }
    return rows;
}

}  // namespace lightbench::cli
