#include "daemon/engine/held_points.hpp"

#include <algorithm>

#include "daemon/bench/read_back.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration longest_wait = 1_s;
/// Of a run's time, for reading back what it does not change.
constexpr double share_for_confirming = 0.05;
constexpr std::size_t most_bytes = 64 << 20;

}  // namespace

void HeldPoints::assume(const Assignment& setting) {
    if (find_value(assumed_, setting.parameter) == nullptr) assumed_.push_back(setting);
}

void HeldPoints::add(const Step& step, Observation observation) {
    if (assumed_.empty()) return recorder_.add(std::move(observation));
    bytes_ += observation.bytes();
    points_.emplace_back(step, std::move(observation));
}

bool HeldPoints::is_due() const { return !empty() && (bytes_ >= most_bytes || monotonic_now() >= due_); }

bool HeldPoints::would_be_disturbed_by(const Settings& next, const std::vector<Value>& applied) const {
    return !empty() && std::ranges::any_of(next, [&](const Assignment& change) {
        const Parameter& parameter = *change.parameter;
        if (applied[parameter.index] == change.value) return false;
        if (!instruction_for(change).empty()) return true;
        return std::ranges::any_of(
            assumed_, [&](const Assignment& assumed) { return are_set_together(*assumed.parameter, parameter); });
    });
}

Task<> HeldPoints::confirm() {
    const Duration began = monotonic_now();
    try {
        for (auto& [parameter, value] : co_await confirm_all(assumed_, Cause::link_lost))
            found_[parameter->index] = std::move(value);
    } catch (...) {
        drop();
        throw;
    }
    const Duration now = monotonic_now();
    if (!assumed_.empty()) due_ = now + std::min((now - began) / share_for_confirming, longest_wait);
    for (auto& [step, observation] : points_) recorder_.add(std::move(observation));
    points_.clear();
    drop();
}

Task<> HeldPoints::salvage() {
    const auto is_connected = [](const Assignment& setting) { return setting.parameter->instrument->connected(); };
    if (empty() || !std::ranges::all_of(assumed_, is_connected)) co_return drop();
    try {
        co_await confirm();
    } catch (const Error& error) {
        if (error.cause() == Cause::cancelled) throw;
    }
}

void HeldPoints::drop() {
    for (; !points_.empty(); points_.pop_back()) to_retake.push_front(std::move(points_.back().first));
    assumed_.clear();
    bytes_ = 0;
}

}  // namespace lightbench::daemon
