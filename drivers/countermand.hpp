#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "common/error.hpp"

namespace lightbench::drivers {

/// Keeps "on" from being sent, or sent again, after an "off" that overtook it. Likewise a move, after a halt.
class Countermand {
public:
    void issue() { ++*issued_; }
    /// What it gives throws once `issue` has been called since.
    std::function<void()> watch() const {
        return [issued = issued_, seen = *issued_] {
            if (*issued != seen) throw Error(Cause::cancelled, "it was stopped meanwhile");
        };
    }

private:
    std::shared_ptr<std::uint64_t> issued_ = std::make_shared<std::uint64_t>();
};

}  // namespace lightbench::drivers
