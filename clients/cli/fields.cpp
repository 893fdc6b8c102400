#include "clients/cli/fields.hpp"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>

#include "common/error.hpp"

namespace lightbench::cli {
namespace {

template <class Civil>
std::optional<double> moment_as(const std::string& text, bool is_end) {
    Civil civil;
    // The library would take 04-01-27 for a day of the year 4.
    if (text.find('-') != 4 || !absl::ParseCivilTime(text, &civil)) return std::nullopt;
    return static_cast<double>(absl::ToUnixSeconds(absl::FromCivil(civil + (is_end ? 1 : 0), absl::LocalTimeZone())));
}

}  // namespace

Fields parse_fields(const std::vector<std::string>& words) {
    Fields fields;
    for (const std::string& word : words) {
        const std::size_t mark = word.find('=');
        if (mark == std::string::npos)
            throw Error(Cause::bad_input, "'" + word + "' is not a field with its value", "Write it as in sample=W12");
        fields[word.substr(0, mark)] = word.substr(mark + 1);
    }
    return fields;
}

double parse_moment(const std::string& text, bool is_end) {
    std::string iso = text;
    std::ranges::replace(iso, ' ', 'T');
    for (const auto parse : {moment_as<absl::CivilDay>, moment_as<absl::CivilMinute>, moment_as<absl::CivilSecond>}) {
        if (const auto moment = parse(iso, is_end)) return *moment;
    }
    throw Error(Cause::bad_input, "'" + text + "' is not a date", "Write it as 2027-01-31 or '2027-01-31 18:00'");
}

}  // namespace lightbench::cli
