#pragma once

#include <atomic>

#include "common/error.hpp"

namespace lightbench::daemon {

/// Held by a call that follows a run or reads the store, each of which takes a thread and a connection to SQLite.
/// gRPC's own quota would refuse any call once it was spent, even the one that turns the light off.
class ReaderPermit {
public:
    ReaderPermit() {
        if (++taken_ <= most) return;
        --taken_;
        throw Error(Cause::too_large, "256 calls are following runs or reading the store already", "Close some");
    }
    ReaderPermit(const ReaderPermit&) = delete;
    ReaderPermit& operator=(const ReaderPermit&) = delete;
    ~ReaderPermit() { --taken_; }

private:
    static constexpr int most = 256;
    static inline std::atomic<int> taken_ = 0;
};

}  // namespace lightbench::daemon
