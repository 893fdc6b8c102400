#include "daemon/plan/flight/track.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace lightbench::daemon {
namespace {

using Fix = Track::Fix;

constexpr std::ptrdiff_t fixes_a_side = 4;
constexpr std::size_t fewest_to_spare_one = 5;
/// Answers that are quicker than this all count alike.
constexpr Duration prompt_answer = 0.5_ms;

double width_of(const Fix& fix) { return (fix.answered - fix.asked).si(); }
double weight_of(const Fix& fix) { return 1 / (std::pow(width_of(fix), 2) + std::pow(prompt_answer.si(), 2)); }

double residual(const Fix& fix, const Track::Estimate& line, Duration time) {
    return fix.position - line.position - line.velocity * (fix.middle() - time).si();
}

Track::Estimate line_through(std::span<const Fix> fixes, Duration time) {
    const auto mean = [&](const auto& quantity) {
        double sum = 0;
        double weights = 0;
        for (const Fix& fix : fixes) {
            sum += weight_of(fix) * std::invoke(quantity, fix);
            weights += weight_of(fix);
        }
        return sum / weights;
    };
    const double centre = mean([&](const Fix& fix) { return (fix.middle() - time).si(); });
    const auto from_centre = [&](const Fix& fix) { return (fix.middle() - time).si() - centre; };
    const double position = mean(&Fix::position);
    Track::Estimate line;
    if (fixes.size() > 1) {
        line.velocity = mean([&](const Fix& fix) { return from_centre(fix) * (fix.position - position); }) /
                        mean([&](const Fix& fix) { return std::pow(from_centre(fix), 2); });
    }
    line.position = position - line.velocity * centre;
    // A link delays every fix alike, so more of them do not average that part away.
    const double timing = line.velocity * mean(width_of) / std::sqrt(12.0);
    line.error =
        std::sqrt(timing * timing + mean([&](const Fix& fix) { return std::pow(residual(fix, line, time), 2); }));
    return line;
}

}  // namespace

Track::Estimate Track::at(Duration time) const {
    const std::ptrdiff_t count = std::min(2 * fixes_a_side, std::ssize(fixes_));
    const std::ptrdiff_t next = std::ranges::lower_bound(fixes_, time, {}, &Fix::middle) - fixes_.begin();
    const auto first = fixes_.begin() + std::clamp(next - fixes_a_side, std::ptrdiff_t{0}, std::ssize(fixes_) - count);
    const std::span nearest(first, first + count);
    const Estimate with_all = line_through(nearest, time);
    if (nearest.size() < fewest_to_spare_one) return with_all;

    // A reply has no checksum, so a fix that alone spoils the line is left out.
    Estimate best = with_all;
    for (std::ptrdiff_t spared = 0; spared < count; ++spared) {
        std::vector<Fix> others(nearest.begin(), nearest.end());
        others.erase(others.begin() + spared);
        if (const Estimate line = line_through(others, time); line.error < best.error) best = line;
    }
    return best.error < with_all.error / 2 ? best : with_all;
}

bool Track::is_settled_at(Duration time) const {
    return std::ssize(fixes_) >= 2 * fixes_a_side && (fixes_.end() - fixes_a_side)->middle() >= time;
}

}  // namespace lightbench::daemon
