#pragma once

#include "sim/twin/backend/backend.hpp"

struct fftwf_plan_s;

namespace lightbench::twin {

/// One out-of-place transform, which leaves its input as it was. Both arrays start on cache lines.
class Transform {
public:
    /// The sign of the exponent.
    enum Sign { forward = -1, backward = 1 };

    Transform(int length, Sign sign);

    void operator()(Complex* from, Complex* to) const;

private:
    fftwf_plan_s* plan_;
};

}  // namespace lightbench::twin
