#pragma once

#include "calibration/procedure.hpp"
#include "daemon/engine/execution.hpp"

namespace lightbench::daemon {

/// The bench as a calibration procedure sees it. Its frames come back from the store, so they are the stored ones.
class FeedRig final : public calibration::Rig {
public:
    FeedRig(const Facilities& facilities, std::shared_ptr<Order> order)
        : with_(facilities), order_(std::move(order)), reader_(facilities.store.folder()) {}

    std::vector<Frame> measure(const calibration::Shot& shot) override;
    double read(const calibration::Shot& shot, const std::string& parameter) override;
    void rest(const std::string& instruction) override;
    void check_running() override;

    /// Stores the records as this run's. They correct the shots that follow.
    void keep(std::vector<calibration::Record> records);
    const calibration::Records& records() const { return order_->records; }

    /// Returns the point's number, once it is stored.
    std::int64_t take(const Feed::Request& request);
    double value_at(std::int64_t point, const std::string& parameter);
    std::vector<Frame> frames_at(std::int64_t point, const std::string& camera);

private:
    Feed::Request request_for(const calibration::Shot& shot) const;
    Facilities with_;
    std::shared_ptr<Order> order_;
    store::Reader reader_;
};

}  // namespace lightbench::daemon
