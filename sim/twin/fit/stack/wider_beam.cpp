#include "sim/twin/fit/stack/wider_beam.hpp"

#include <algorithm>

#include "sim/twin/backend/backend.hpp"

namespace lightbench::twin {
namespace {

/// How the phase turns from a pixel to the one `down` rows and `right` columns on, in the last few columns.
Complex phase_step(const Field& field, int down, int right) {
    constexpr int columns = 8;
    Complex sum;
    for (int y = down; y < field.rows(); ++y) {
        for (int x = std::max(right, field.columns() - columns); x < field.columns(); ++x)
            sum += field(y, x) * std::conj(field(y - down, x - right));
    }
    return std::polar(1.0F, std::arg(sum));
}

/// Adds columns on the right. They keep the beam's direction, and lose its detail as they go.
Field continued_rightwards(const Field& field, int margin) {
    const Complex across = phase_step(field, 0, 1);
    const Complex along = phase_step(field, 1, 0);
    const int last = field.rows() - 1;
    Field wider({field.rows(), field.columns() + margin});
    for (int y = 0; y <= last; ++y) std::copy_n(field.row(y), field.columns(), wider.row(y));
    for (int x = field.columns(); x < wider.columns(); ++x) {
        const int reach = std::min(x - field.columns() + 1, 4);
        for (int y = 0; y <= last; ++y) {
            const int first = std::max(0, y - reach);
            const int count = std::min(last, y + reach) - first + 1;
            Complex sum;
            Complex turn = std::pow(along, y - first);
            for (int row = first; row < first + count; ++row, turn *= std::conj(along)) sum += wider(row, x - 1) * turn;
            wider(y, x) = sum * across / static_cast<float>(count);
        }
    }
    for (int step = 0; step < margin; ++step) {
        const float kept = TransferLaw::smooth_step(2 * static_cast<float>(margin - step) / static_cast<float>(margin));
        for (int y = 0; y <= last; ++y) wider(y, field.columns() + step) *= kept;
    }
    return wider;
}

Field quarter_turned(const Field& field) {
    Field turned({field.columns(), field.rows()});
    for (int y = 0; y < field.rows(); ++y) {
        for (int x = 0; x < field.columns(); ++x) turned(x, field.rows() - 1 - y) = field(y, x);
    }
    return turned;
}

}  // namespace

bool is_lit_at_edge(const Field& field) {
    double all = 0;
    double edge = 0;
    for (int y = 0; y < field.rows(); ++y) {
        for (int x = 0; x < field.columns(); ++x) {
            all += std::norm(field(y, x));
            if (y == 0 || x == 0 || y == field.rows() - 1 || x == field.columns() - 1) edge += std::norm(field(y, x));
        }
    }
    return edge / (2 * (field.rows() + field.columns())) > 0.005 * all / static_cast<double>(field.size());
}

Field continued(const Field& field, int margin) {
    Field wider = field;
    for (int side = 0; side < 4 && margin > 0; ++side) wider = quarter_turned(continued_rightwards(wider, margin));
    return wider;
}

Field without_margin(const Field& field, int margin) {
    Field inner({field.rows() - 2 * margin, field.columns() - 2 * margin});
    for (int y = 0; y < inner.rows(); ++y) std::copy_n(field.row(y + margin) + margin, inner.columns(), inner.row(y));
    return inner;
}

}  // namespace lightbench::twin
