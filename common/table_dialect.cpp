#include "common/table_dialect.hpp"

#include <algorithm>
#include <array>

#include "common/text.hpp"

namespace lightbench {
namespace {

constexpr std::string_view delimiters = "\t;|,";
/// For a table of one column, whose commas are decimal.
constexpr char no_delimiter = '\0';

/// Without the differences that people make between spellings of one name.
std::string plain(std::string_view name) {
    std::string result = lowered(name);
    std::ranges::replace(result, ' ', '_');
    return result;
}

/// Chinese and Japanese keyboards type wide brackets.
std::string with_plain_brackets(std::string_view heading) {
    std::string text(heading);
    for (const auto& [wide, narrow] : {std::pair<std::string_view, const char*>("（", "("), {"）", ")"}}) {
        for (auto at = text.find(wide); at != text.npos; at = text.find(wide, at))
            text.replace(at, wide.size(), narrow);
    }
    return text;
}

std::vector<std::string_view> pieces_of(std::string_view text, std::string_view marks) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = 0; end != text.npos; text.remove_prefix(std::min(end + 1, text.size()))) {
        end = text.find_first_of(marks);
        if (const auto piece = trimmed(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    }
    return pieces;
}

/// The mark at which a line falls into the most of `names`, if some line has two.
std::optional<char> delimiter_of_header(std::span<const std::string_view> lines,
                                        const std::vector<std::string>& names) {
    const auto is_known = [&](std::string_view cell) {
        if (cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"')) cell = cell.substr(1, cell.size() - 2);
        return std::ranges::count(names, parse_heading(cell, names).name) > 0;
    };
    std::optional<char> best;
    std::ptrdiff_t most = 1;
    for (const std::string_view line : lines) {
        if (!best && line.find_first_of(delimiters) == line.npos && is_known(line)) best = no_delimiter;
        for (const char& mark : delimiters) {
            const auto known = std::ranges::count_if(pieces_of(line, {&mark, 1}), is_known);
            if (known > most) std::tie(most, best) = std::pair(known, mark);
        }
    }
    return best;
}

}  // namespace

Table::Column parse_heading(std::string_view heading, const std::vector<std::string>& names) {
    const std::string spelt = with_plain_brackets(heading);
    std::string_view text = spelt;
    if (text.starts_with('#')) text = trimmed(text.substr(1));
    if (Table::Column whole{std::string(text)}; whole.is_note()) return whole;
    std::string_view unit;
    if (const auto open = text.find_last_of("([/"); open != text.npos && open > 0) {
        const bool bracketed = text[open] != '/';
        if (!bracketed || text.ends_with(')') || text.ends_with(']')) {
            unit = trimmed(text.substr(open + 1, text.size() - open - (bracketed ? 2 : 1)));
            text = trimmed(text.substr(0, open));
        }
    }
    const auto exact = std::ranges::find(names, text);
    const auto known = exact != names.end() ? exact : std::ranges::find(names, plain(text), plain);
    return {known == names.end() ? std::string(text) : *known, std::string(unit)};
}

bool resembles_any(std::string_view heading, const std::vector<std::string>& names) {
    const std::string given = plain(heading.substr(0, 200));
    return std::ranges::any_of(names, [&](const std::string& name) {
        std::size_t shared = 0;
        for (std::size_t at = 0; at + 1 < given.size(); ++at)
            shared += plain(name).find(given.substr(at, 2)) != name.npos ? 1 : 0;
        return 2 * shared + 1 >= given.size();
    });
}

char delimiter_of(std::string_view text, const std::vector<std::string>& names, bool only_numbers) {
    std::vector<std::string_view> lines = pieces_of(text.substr(0, 100'000), "\r\n");
    lines.resize(std::min(lines.size(), most_title_rows));
    const auto of_header = delimiter_of_header(lines, names);
    if (of_header && of_header != no_delimiter) return *of_header;
    std::erase_if(lines, [](std::string_view line) { return line.starts_with('#'); });
    std::array<std::ptrdiff_t, delimiters.size()> lines_with{};
    std::ranges::transform(delimiters, lines_with.begin(), [&](char mark) {
        return std::ranges::count_if(lines, [&](std::string_view line) { return line.find(mark) != line.npos; });
    });
    const auto most = std::ranges::max(lines_with);
    if (only_numbers && 2 * most < std::ssize(lines) && most < 3) return ' ';
    for (std::size_t i = 0; delimiters[i] != ','; ++i) {
        if (2 * lines_with.at(i) > most) return delimiters[i];
    }
    return of_header && !only_numbers ? no_delimiter : ',';
}

std::string_view numeric_part(std::string_view cell) {
    const std::size_t start = cell.starts_with("\u2212") ? 3 : 0;
    const std::string_view part = cell.substr(0, cell.find_first_not_of("+-0123456789.,eE", start));
    const bool has_digit = part.find_first_of("0123456789") != part.npos;
    return has_digit && !part.ends_with('.') ? part : std::string_view();
}

bool could_be_grouped(std::string_view number, char mark) {
    const auto first = number.find_first_of("0123456789");
    const auto at = number.find(mark);
    return at != number.npos && at > first && at - first <= 3 && number[first] != '0' && number.size() - at == 4 &&
           number.find_first_of("eE") == number.npos;
}

}  // namespace lightbench
