#pragma once

#include <complex>
#include <deque>
#include <functional>
#include <vector>

namespace lightbench::twin {

/// The limited-memory BFGS estimate, for Eigen's vectors of real or complex floats.
template <class Vector>
class InverseHessian {
public:
    explicit InverseHessian(std::size_t most_pairs = 8) : most_pairs_(most_pairs) {}

    /// `change` is that of the gradient over `step`.
    void add(Vector step, Vector change) {
        if (!(dot(step, change) > 0)) return;
        if (pairs_.size() == most_pairs_) pairs_.pop_back();
        pairs_.emplace_front(std::move(step), std::move(change));
    }

    bool empty() const { return pairs_.empty(); }

    /// `shaped` is the estimate that it starts from, up to a factor.
    Vector newton_step(Vector gradient, const std::function<Vector(const Vector&)>& shaped) const {
        std::vector<float> shares;
        for (const auto& [step, change] : pairs_)
            gradient -= shares.emplace_back(dot(step, gradient) / dot(step, change)) * change;
        const auto& [last_step, last_change] = pairs_.front();
        gradient = shaped(gradient) * (dot(last_step, last_change) / dot(last_change, shaped(last_change)));
        for (std::size_t pair = pairs_.size(); pair-- > 0;) {
            const auto& [step, change] = pairs_[pair];
            gradient += (shares[pair] - dot(change, gradient) / dot(step, change)) * step;
        }
        return -gradient;
    }

private:
    static float dot(const Vector& first, const Vector& second) { return std::real(first.dot(second)); }

    std::size_t most_pairs_;
    std::deque<std::pair<Vector, Vector>> pairs_;  ///< The newest first.
};

}  // namespace lightbench::twin
