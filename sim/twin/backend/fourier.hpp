#pragma once

#include "sim/twin/backend/backend.hpp"

struct fftwf_plan_s;

namespace lightbench::twin {

/// One out-of-place transform, which leaves its input as it was. Thread-safe. It is the only user of FFTW in the
/// process, whose planner must have one thread at a time.
class Transform {
public:
    /// The sign of the exponent.
    enum Sign { forward = -1, backward = 1 };

    Transform(int length, Sign sign);

    /// Refuses arrays that overlap, or that do not start on cache lines as the back end's buffers do.
    void operator()(Complex* from, Complex* to) const;

private:
    fftwf_plan_s* plan_;
    int length_;
};

}  // namespace lightbench::twin
