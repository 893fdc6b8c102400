#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"
#include "common/units.hpp"

namespace lightbench {

/// A CSV file as people save it: with commas, semicolons or tabs, decimal commas, a byte-order mark, blank rows and a
/// title above the header. Every refusal names the file and the line.
class Table {
public:
    /// The header is the first row with the most of `names`, in any letter case. A file with none of them is refused.
    static Table read(const File& file, const std::vector<std::string>& names);
    /// For a block of numbers, which may also be set apart by spaces, and need have no header.
    static Table read_numbers(const File& file, const std::vector<std::string>& names);

    struct Column {
        std::string name;  ///< Spelt as in `names` if it is among them. Empty if it has none.
        std::string unit;  ///< From a header such as "wavelength (nm)", "wavelength [nm]" or "wavelength / nm".

        /// A heading in brackets, such as "(Remarks)", marks text that has no effect.
        bool is_note() const { return name.starts_with('(') && name.ends_with(')'); }
    };

    const std::vector<Column>& columns() const { return columns_; }
    std::optional<std::size_t> find_column(std::string_view name) const;
    /// A column that must be there.
    std::size_t column(std::string_view name) const;
    /// Refuses any named column that was not among `names`, with the nearest.
    void refuse_unknown_columns() const;

    /// Of data, counted from 0.
    std::size_t rows() const { return rows_.size() - first_row_; }
    /// Trimmed, and empty where the row ends early. Valid while the table lives.
    std::string_view text(std::size_t row, std::size_t column) const;
    /// In SI units. The unit stands in the cell or, failing that, in the header.
    double si(std::size_t row, std::size_t column, Dimension dimension) const;
    /// The cell as a plan would spell it: a number has a decimal point and its column's unit. Other text is unchanged.
    std::string spelt_out(std::size_t row, std::size_t column) const;

    template <class Q>
    Q as(std::size_t row, std::size_t column) const {
        return Q::from_si(si(row, column, Q::dimension));
    }

    Place place(std::size_t row) const;
    Place header_place() const;

private:
    struct Row {
        std::uint32_t first_cell;
        std::uint32_t cells;
        int line;
    };

    Table(const File& file, std::vector<std::string> names, bool only_numbers);
    void split(std::string_view text);
    bool find_header();
    void check_rows();
    void refuse_grouping_points() const;
    std::string_view cell(const Row& row, std::size_t column) const;

    std::string path_;
    std::vector<std::string> names_;
    char delimiter_ = ',';
    bool commas_are_decimal_ = false;
    std::string letters_;
    std::vector<std::uint32_t> cell_ends_{0};
    std::vector<Row> rows_;
    std::size_t first_row_ = 0;
    std::vector<Column> columns_;
};

}  // namespace lightbench
