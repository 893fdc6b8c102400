#include "common/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <numeric>
#include <system_error>
#include <vector>

namespace lightbench {
namespace {

std::string compose(const std::string& problem, const std::string& remedy, const Place& place) {
    std::string text;
    if (!place.file.empty()) text = place.line > 0 ? fmt::format("{}:{}: ", place.file, place.line) : place.file + ": ";
    text += problem;
    if (!remedy.empty()) text += ". " + remedy + (remedy.ends_with('?') ? "" : ".");
    return text;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const unsigned char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 0; j < b.size(); ++j) {
            const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j]));
            const std::size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (same ? 0 : 1)});
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row.back();
}

}  // namespace

std::string_view name_of(Cause cause) {
    constexpr std::array names{"bad_input", "out_of_range", "too_large", "not_found", "calibration",
                               "busy",      "denied",       "timeout",   "link_lost", "instrument",
                               "storage",   "cancelled",    "internal"};
    return names.at(static_cast<std::size_t>(cause));
}

Cause cause_named(std::string_view name) {
    auto cause = Cause::bad_input;
    while (cause != Cause::internal && name_of(cause) != name) cause = static_cast<Cause>(static_cast<int>(cause) + 1);
    return cause;
}

Error::Error(Cause cause, std::string problem, std::string remedy, Place place)
    : std::runtime_error(compose(problem, remedy, place)),
      cause_(cause),
      problem_(std::move(problem)),
      remedy_(std::move(remedy)),
      place_(std::move(place)) {}

Error Error::at(Place place) const {
    return place_.file.empty() ? Error(cause_, problem_, remedy_, std::move(place)) : *this;
}

Error Error::about(std::string_view subject) const {
    return {cause_, fmt::format("{}: {}", subject, problem_), remedy_, place_};
}

Error os_error(Cause cause, std::string_view action, std::string remedy) {
    const int code = errno;
    if (code == ENOSPC || code == EDQUOT) {
        return {Cause::storage, fmt::format("{}: the disk is full", action), "Make room, then try again"};
    }
    return {cause, fmt::format("{}: {}", action, std::generic_category().message(code)), std::move(remedy)};
}

std::string suggest(std::string_view given, std::span<const std::string> valid) {
    constexpr std::size_t few = 12;
    if (valid.empty()) return "There are none to choose from";
    given = given.substr(0, 200);
    const auto nearest = std::ranges::min_element(valid, {}, [&](const std::string& name) {
        return edit_distance(given, std::string_view(name).substr(0, 200));
    });
    if (valid.size() == 1 || valid.size() > few) return fmt::format("Did you mean '{}'?", *nearest);
    return fmt::format("Did you mean '{}'? The choices are {}", *nearest, fmt::join(valid, ", "));
}

}  // namespace lightbench
