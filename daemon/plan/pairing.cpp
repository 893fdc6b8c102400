#include "daemon/plan/pairing.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::daemon {
namespace {

using drivers::PlacedPattern;
using drivers::TimedFrame;

/// A camera may begin an exposure only with its next line.
constexpr Duration jitter = 40_us;
/// Between the clocks of two instruments.
constexpr double most_drift = 300e-6;

/// Takes the first of `frames` to be of the first pulse, and the last of the last.
std::optional<Pairing> pair_between_ends(std::span<const TimedFrame> frames, std::size_t pulses, Duration period) {
    const auto gaps = static_cast<double>(pulses - 1);
    const Duration span = frames.back().time - frames.front().time;
    if (abs(span - gaps * period) > std::min(period / 4, jitter + gaps * (most_drift * period + 1_us)))
        return std::nullopt;
    Pairing pairing(pulses);
    std::vector<int> claims(pulses);
    for (const TimedFrame& frame : frames) {
        const double place = (frame.time - frames.front().time) / span * gaps;
        if (std::abs(place - std::round(place)) * period > jitter) continue;
        const auto nearest = static_cast<std::size_t>(std::lround(place));
        pairing[nearest] = ++claims[nearest] == 1 ? &frame.frame : nullptr;
    }
    // Otherwise an end is a stray frame, and those that fit do so by chance.
    if (3 * std::ranges::count(claims, 1) < 2 * std::ssize(frames)) return std::nullopt;
    return pairing;
}

/// The mean square, over at most a million pixels.
double difference(const Frame& one, const Frame& other) {
    return one.pixels.visit([&](const auto& first) {
        return other.pixels.visit([&](const auto& second) {
            const std::size_t stride = first.size() >> 20 | 1;
            double sum = 0;
            for (std::size_t at = 0; at < first.size(); at += stride) {
                const double change = static_cast<double>(first.data()[at]) - second.data()[at];
                if (std::isfinite(change)) sum += change * change;
            }
            return sum * static_cast<double>(stride) / static_cast<double>(first.size());
        });
    });
}

/// A sequence begins with two black patterns, so however late its pixels come, two neighbours differ by noise alone.
double noise_in(const Pairing& pairing) {
    double least = INFINITY;
    const Frame* last = nullptr;
    for (const Frame* frame : pairing) {
        if (frame == nullptr) continue;
        if (last != nullptr) least = std::min(least, difference(*last, *frame));
        last = frame;
    }
    return least;
}

std::ptrdiff_t mirrors_on(const PlacedPattern& placed) {
    return std::ssize(*placed.pattern) - std::ranges::count(placed.pattern->values(), 0);
}

}  // namespace

std::optional<Pairing> pair_by_time(std::span<const TimedFrame> frames, std::size_t pulses, Duration period) {
    const auto goes_back = [](const TimedFrame& one, const TimedFrame& next) {
        return next.number <= one.number || next.time < one.time;
    };
    if (std::ranges::adjacent_find(frames, goes_back) != frames.end()) return std::nullopt;
    // Either end may have a stray frame beyond it.
    for (const auto [before, after] : {std::pair(0U, 0U), {0U, 1U}, {1U, 0U}, {1U, 1U}}) {
        if (frames.size() < before + after + 2) continue;
        if (auto pairing = pair_between_ends(frames.subspan(before, frames.size() - before - after), pulses, period))
            return pairing;
    }
    return std::nullopt;
}

MarkedSequence::MarkedSequence(const std::vector<PlacedPattern>& patterns, bool is_odd) {
    // One of the plan's own, so that no more light gets through than it asks for.
    const auto candidates = std::span(patterns).first(std::min<std::size_t>(patterns.size(), 8));
    const auto brightest = std::ranges::max_element(candidates, {}, mirrors_on);
    const PlacedPattern black{std::make_shared<drivers::Pattern>(Shape{1, 1})};
    const auto mark = [&](bool is_bright) {
        (is_bright ? bright_ : black_).push_back(all_.size());
        all_.push_back(is_bright ? *brightest : black);
    };
    for (const bool is_bright : {false, false, true}) mark(is_bright);
    all_.insert(all_.end(), patterns.begin(), patterns.end());
    for (const bool is_bright : {is_odd, is_odd, !is_odd}) mark(is_bright);
    bright_.push_back(place_of(brightest - candidates.begin()));
}

bool MarkedSequence::bears_out(const Pairing& pairing) const {
    std::vector<std::pair<const Frame*, bool>> seen;
    for (const auto* places : {&black_, &bright_}) {
        for (const std::size_t place : *places) {
            if (pairing[place] != nullptr) seen.emplace_back(pairing[place], places == &bright_);
        }
    }
    double among_like = 0;
    double among_unlike = INFINITY;
    for (std::size_t first = 0; first < seen.size(); ++first) {
        for (std::size_t second = 0; second < first; ++second) {
            const double distance = difference(*seen[first].first, *seen[second].first);
            if (seen[first].second == seen[second].second) {
                among_like = std::max(among_like, distance);
            } else {
                among_unlike = std::min(among_unlike, distance);
            }
        }
    }
    if (!std::isfinite(among_unlike)) return false;
    if (among_like <= among_unlike / 2) return true;
    // The camera may see little of the patterns. Its noise varies more from frame to frame the fewer pixels it has.
    const double noise = noise_in(pairing);
    const auto pixels = static_cast<double>(seen.front().first->pixels.shape().size());
    const double scatter = noise * (0.5 + 20 / std::sqrt(pixels) + 200 / pixels);
    return among_like - noise <= (among_unlike - noise) / 2 + scatter;
}

}  // namespace lightbench::daemon
