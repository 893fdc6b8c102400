#include "daemon/bench/averages.hpp"

#include <boost/asio/this_coro.hpp>
#include <cmath>

namespace lightbench::daemon {

Task<std::shared_ptr<const Average>> Averages::take(int count) { return is_shared_ ? share(count) : measure(count); }

Task<std::shared_ptr<const Average>> Averages::share(int count) {
    if (!turn_) turn_.emplace(co_await boost::asio::this_coro::executor);
    const std::uint64_t begun_before = begun_;
    co_await sleep_for(0.001_us);  // Lets the other channels of this point ask first.
    const auto turn = co_await turn_->enter();
    if (begun_ == begun_before || !latest_ || latest_count_ != count) {
        ++begun_;
        latest_.reset();
        latest_count_ = count;
        latest_ = co_await measure(count);
    }
    co_return latest_;
}

Task<std::shared_ptr<const Average>> Averages::measure(int count) const {
    const auto average = std::make_shared<Average>();
    std::vector<double>& means = average->means;
    std::vector<double> spreads;
    try {
        means = co_await measure_();
        if (count > 1) spreads.resize(means.size());
        for (int taken = 2; taken <= count; ++taken) {
            const std::vector<double> values = co_await measure_();
            for (std::size_t index = 0; index < means.size(); ++index) {
                if (!std::isfinite(means[index])) continue;
                const double deviation = values[index] - means[index];
                means[index] += deviation / taken;
                spreads[index] += deviation * (values[index] - means[index]);
            }
        }
    } catch (const drivers::NoReading& why) {
        co_return std::make_shared<Average>(Average{.absence = why});
    }
    for (std::size_t index = 0; index < spreads.size(); ++index)
        spreads[index] = std::isfinite(means[index]) ? std::sqrt(spreads[index] / (count - 1) / count) : NAN;
    average->errors = std::move(spreads);
    co_return average;
}

}  // namespace lightbench::daemon
