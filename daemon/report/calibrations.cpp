#include <fmt/format.h>

#include <set>

#include "daemon/report/downloads.hpp"
#include "daemon/report/sections.hpp"
#include "daemon/store/damage.hpp"

namespace lightbench::daemon::report {

Html calibration_section(std::span<const store::CalibrationEntry> entries) {
    constexpr std::size_t most_rows = 300;
    constexpr std::size_t most_plots = 24;
    if (entries.empty()) return {};
    std::vector<std::vector<Html>> rows;
    std::set<std::string_view> plotted;
    Html plots;
    for (const auto& [record, run, time, is_damaged] : entries.last(std::min(entries.size(), most_rows))) {
        const std::string name = to_string(record.subject);
        if (is_damaged)
            throw store::Damaged(fmt::format("calibration {}, {}", record.id, name), "it does not match its checksum");
        rows.push_back({std::to_string(record.id), name, record.summary,
                        tag("span class=bar", fmt::format("run {}, {}", run, utc_text(time)))});
        if (!record.plot.empty() && plotted.size() < most_plots && plotted.insert(record.plot).second)
            plots += stored_plot(record.plot, name);
    }
    Html section =
        tag("h2 id=calibrations", "Calibrations") + table("records", {"Record", "Calibration", "Result", "Made"}, rows);
    if (rows.size() < entries.size())
        section += tag("p class=note", fmt::format("The newest {} of {}.", rows.size(), entries.size()));
    return tag("section", section + tag("div class=plots", plots));
}

}  // namespace lightbench::daemon::report
