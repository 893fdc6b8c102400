#include <algorithm>
#include <vector>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/fourier.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using loops::tile;

int tiles_for(int count) { return (count + tile - 1) / tile; }
int wrapped(int frequency, int period) { return (frequency % period + period) % period; }

/// Rows for one thread to transform. They start on cache lines, and on different sets of the cache.
Buffer<Complex> scratch_rows(int rows, int least_length) {
    auto buffer = cpu_backend().allocate<Complex>(rows, (tiles_for(least_length) + 9) * tile);
    std::fill_n(buffer.data(), buffer.size(), Complex());
    return buffer;
}

/// Three passes: along the rows that are not padding; down each column of the band, there and back while it is in
/// the cache; and along the rows that are kept. Between them the array lies in tiles, strip by strip of columns.
class Convolver {
public:
    Convolver(const Convolution& convolution, int in_rows)
        : y_(convolution.y),
          x_(convolution.x),
          law_(convolution.law),
          transfer_(convolution.transfer),
          in_rows_(in_rows),
          strips_(2 * tiles_for(x_.half_band + 1)),
          tiles_(cpu_backend().allocate<Complex>(strips_, tiles_for(std::max(in_rows, y_.out_count)) * tile * tile)) {}

    void transform_rows(const Buffer<Complex>& field, const Buffer<Complex>& screen) const {
        const Transform forward(x_.in_period, Transform::forward);
        const auto bins = bins_in(x_.in_period);
        parallel_ranges(tiles_for(in_rows_), tile * x_.in_period, [&](int begin, int end) {
            const auto scratch = scratch_rows(tile + 1, x_.in_period);
            Complex* padded = scratch.row(tile);
            for (int block = begin; block < end; ++block) {
                for (int row = 0, y = block * tile; row < tile; ++row, ++y) {
                    if (y >= in_rows_) {
                        std::fill_n(padded, field.columns, Complex());
                    } else if (screen.memory) {
                        loops::multiply(field.row(y), screen.row(y), padded, field.columns);
                    } else {
                        std::copy_n(field.row(y), field.columns, padded);
                    }
                    forward(padded, scratch.row(row));
                }
                loops::rows_to_tiles(scratch.data(), scratch.columns, bins.data(), strips_,
                                     tiles_.data() + block * tile * tile, tiles_.columns);
            }
        });
    }

    void filter_columns() const {
        const Transform forward(y_.in_period, Transform::forward);
        const Transform inverse(y_.out_period, Transform::backward);
        const int half = y_.half_band;
        const int longest = std::max({y_.in_period, y_.out_period, 2 * half + 1});
        parallel_ranges(strips_ / 2, 2 * tile * longest, [&](int begin, int end) {
            const auto scratch = scratch_rows(5, longest);
            Complex* padded = scratch.row(0);
            Complex* transformed = scratch.row(1);
            Complex* filtered = scratch.row(2);
            Complex* weights = scratch.row(3);
            const auto filter = [&](int column, bool is_in_band) {
                Complex* pieces = tiles_.row(column / tile) + column % tile * tile;
                if (is_in_band) {
                    const Complex scale = x_.weights.data()[frequency_of(column) + x_.half_band];
                    loops::tiles_to_column(pieces, tiles_for(in_rows_), scale, padded);
                    forward(padded, transformed);
                    weigh(transformed, weights, filtered);
                    loops::prefetch(tiles_.row(column / tile + 2) + column % tile * (tiles_.columns / tile),
                                    tiles_.columns / tile);
                    inverse(filtered, transformed);
                } else {
                    std::fill_n(transformed, scratch.columns, Complex());
                }
                loops::column_to_tiles(transformed, tiles_for(y_.out_count), pieces);
            };
            for (int kx = begin * tile; kx < end * tile; ++kx) {
                const bool is_in_band = kx <= x_.half_band;
                if (is_in_band) {
                    Complex* transfer = transfer_.memory ? transfer_.row(kx) : scratch.row(4);
                    if (!transfer_.memory) loops::tabulate(law_, kx, transfer, half + 1);
                    loops::multiply_reversed(y_.weights.data(), transfer + half, weights, half);
                    loops::multiply(y_.weights.data() + half, transfer, weights + half, half + 1);
                }
                const int first = kx / tile * 2 * tile;
                filter(first + kx % tile, is_in_band);
                filter(first + 2 * tile - 1 - kx % tile, is_in_band && kx > 0);
            }
        });
    }

    Buffer<Complex> restore_rows() const {
        const Transform inverse(x_.out_period, Transform::backward);
        const auto bins = bins_in(x_.out_period);
        auto result = cpu_backend().allocate<Complex>(y_.out_count, x_.out_count);
        parallel_ranges(tiles_for(result.rows), tile * x_.out_period, [&](int begin, int end) {
            const auto scratch = scratch_rows(tile + 1, x_.out_period);
            for (int block = begin; block < end; ++block) {
                loops::add_tiles_to_rows(tiles_.data() + block * tile * tile, tiles_.columns, bins.data(), strips_,
                                         scratch.data(), scratch.columns);
                for (int row = 0, y = block * tile; row < tile && y < result.rows; ++row, ++y) {
                    inverse(scratch.row(row), scratch.row(tile));
                    std::fill_n(scratch.row(row), x_.out_period, Complex());
                    std::copy_n(scratch.row(tile), result.columns, result.row(y));
                }
            }
        });
        return result;
    }

private:
    /// Strips come in pairs that share their weights: 0 to 7 and -7 to 0, then 8 to 15 and -15 to -8, and so on.
    static int frequency_of(int column) {
        const int lowest = column / (2 * tile) * tile;
        const int place = column % (2 * tile);
        return place < tile ? lowest + place : place + 1 - 2 * tile - lowest;
    }

    std::vector<int> bins_in(int period) const {
        std::vector<int> bins(strips_ * tile);
        for (int column = 0; column < strips_ * tile; ++column) bins[column] = wrapped(frequency_of(column), period);
        return bins;
    }

    /// Goes through the band in runs that wrap round neither spectrum.
    void weigh(const Complex* spectrum, const Complex* weights, Complex* filtered) const {
        const int half = y_.half_band;
        const bool folds = 2 * half + 1 > y_.out_period;
        if (folds) std::fill_n(filtered, y_.out_period, Complex());
        int from = wrapped(-half, y_.in_period);
        int to = wrapped(-half, y_.out_period);
        for (int left = 2 * half + 1; left > 0;) {
            const int run = std::min({left, y_.in_period - from, y_.out_period - to});
            (folds ? loops::add_product : loops::multiply)(spectrum + from, weights, filtered + to, run);
            weights += run;
            left -= run;
            from = from + run == y_.in_period ? 0 : from + run;
            to = to + run == y_.out_period ? 0 : to + run;
        }
    }

    const ConvolutionAxis& y_;
    const ConvolutionAxis& x_;
    const TransferLaw& law_;
    const Buffer<Complex>& transfer_;
    int in_rows_;
    int strips_;
    Buffer<Complex> tiles_;
};

}  // namespace

Buffer<Complex> convolve_on_cpu(const Convolution& convolution, const Buffer<Complex>& field,
                                const Buffer<Complex>& screen) {
    const Convolver convolver(convolution, field.rows);
    convolver.transform_rows(field, screen);
    convolver.filter_columns();
    return convolver.restore_rows();
}

}  // namespace lightbench::twin
