#include <algorithm>
#include <cstring>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

template <class T, class Work>
void for_each_row(const Buffer<T>& buffer, Work work) {
    parallel_ranges(buffer.rows, buffer.columns, [&](int begin, int end) {
        for (int y = begin; y < end; ++y) work(y);
    });
}

/// So many rows make four cache lines of each column once they are transposed, which is what the loops sum at once.
template <class T>
constexpr int rows_in_a_block = 256 / sizeof(T);

/// Calls `work(top, rows)` for each block of rows.
template <class T, class Work>
void for_each_block(int rows, std::size_t row_size, Work work) {
    constexpr int block = rows_in_a_block<T>;
    parallel_ranges((rows + block - 1) / block, block * row_size, [&](int begin, int end) {
        for (int top = begin * block; top < end * block; top += block) work(top, std::min(block, rows - top));
    });
}

class CpuBackend final : public Backend {
public:
    std::string name() const override { return "cpu"; }

    Buffer<Complex> tabulate(const TransferLaw& law, int y_count, int x_count) override {
        auto table = allocate<Complex>(x_count, y_count);
        for_each_row(table, [&](int kx) { loops::tabulate(law, kx, table.row(kx), y_count); });
        return table;
    }

    Buffer<Complex> tabulate(const Buffer<Complex>& quadrant) override { return transposed(quadrant); }

    Buffer<Complex> convolve(const Convolution& convolution, const Buffer<Complex>& field,
                             const Buffer<Complex>& screen) override {
        return convolve_on_cpu(convolution, field, screen);
    }

    Buffer<Complex> resample(const BandBuffer<Complex>& y, const BandBuffer<Complex>& x,
                             const Buffer<Complex>& values) override {
        return along_both(y, x, values);
    }

    Buffer<float> resample(const BandBuffer<float>& y, const BandBuffer<float>& x,
                           const Buffer<float>& values) override {
        return along_both(y, x, values);
    }

    Buffer<Complex> phasors(const Buffer<float>& values, float scale) override {
        auto result = allocate<Complex>(values.rows, values.columns);
        for_each_row(values, [&](int y) { loops::phasors(values.row(y), scale, result.row(y), values.columns); });
        return result;
    }

    Buffer<float> imaginary_part(const Buffer<Complex>& values) override {
        auto result = allocate<float>(values.rows, values.columns);
        std::transform(values.data(), values.data() + values.size(), result.data(),
                       [](Complex value) { return value.imag(); });
        return result;
    }

    Buffer<float> squared_magnitude(const Buffer<Complex>& field) override {
        auto result = allocate<float>(field.rows, field.columns);
        for_each_row(field, [&](int y) { loops::squared_magnitude(field.row(y), result.row(y), field.columns); });
        return result;
    }

    Buffer<Complex> weighted_conjugate(const Buffer<float>& weights, const Buffer<Complex>& field) override {
        auto result = allocate<Complex>(field.rows, field.columns);
        for_each_row(field, [&](int y) {
            loops::weighted_conjugate(weights.row(y), field.row(y), result.row(y), field.columns);
        });
        return result;
    }

    void add_product(Buffer<Complex>& sum, const Buffer<Complex>& a, const Buffer<Complex>& b) override {
        const auto loop = sum.memory ? loops::add_product : loops::multiply;
        if (!sum.memory) sum = allocate<Complex>(a.rows, a.columns);
        for_each_row(sum, [&](int y) { loop(a.row(y), b.row(y), sum.row(y), sum.columns); });
    }

    void finish() override {}

private:
    std::shared_ptr<void> allocate_bytes(std::size_t bytes) override { return pooled_memory(bytes); }

    void copy(void* to, const void* from, std::size_t bytes) override {
        if (bytes > 0) std::memcpy(to, from, bytes);
    }

    /// Only sums of whole rows vectorise. So each block of rows is resampled along y, and then transposed for x while
    /// it is in the cache.
    template <class T>
    Buffer<T> along_both(const BandBuffer<T>& y, const BandBuffer<T>& x, const Buffer<T>& values) {
        constexpr int block = rows_in_a_block<T>;
        const auto combine = [](const BandBuffer<T>& band, int output, const T* from, int columns, T* to) {
            const BandRow row = band.rows.data()[output];
            loops::combine_rows(from + static_cast<std::size_t>(row.first) * columns, band.weights.data() + row.start,
                                row.count, to, columns);
        };
        auto result = allocate<T>(y.outputs(), x.outputs());
        const std::size_t row_size = (y.weights.size() / result.rows * values.columns + x.weights.size()) / 8;
        for_each_block<T>(result.rows, row_size, [&](int top, int rows) {
            const auto as_rows = allocate<T>(block, values.columns);
            const auto as_columns = allocate<T>(values.columns, block);
            const auto finished = allocate<T>(block, block);
            for (int row = 0; row < rows; ++row) combine(y, top + row, values.data(), values.columns, as_rows.row(row));
            std::fill(as_rows.row(rows), as_rows.row(block), T());
            loops::transpose(as_rows.data(), values.columns, block, values.columns, as_columns.data(), block);
            for (int left = 0; left < result.columns; left += block) {
                const int columns = std::min(block, result.columns - left);
                for (int column = 0; column < columns; ++column)
                    combine(x, left + column, as_columns.data(), block, finished.row(column));
                loops::transpose(finished.data(), block, columns, rows, result.row(top) + left, result.columns);
            }
        });
        return result;
    }
};

}  // namespace

template <class T>
Buffer<T> transposed(const Buffer<T>& values) {
    auto result = cpu_backend().allocate<T>(values.columns, values.rows);
    for_each_block<T>(values.rows, values.columns, [&](int top, int rows) {
        loops::transpose(values.row(top), values.columns, rows, values.columns, result.data() + top, result.columns);
    });
    return result;
}

template Buffer<float> transposed(const Buffer<float>&);
template Buffer<Complex> transposed(const Buffer<Complex>&);

Backend& cpu_backend() {
    static CpuBackend backend;
    return backend;
}

}  // namespace lightbench::twin
