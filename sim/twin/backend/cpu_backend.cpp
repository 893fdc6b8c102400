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

class CpuBackend final : public Backend {
public:
    std::string name() const override { return "cpu"; }

    Buffer<Complex> tabulate(const TransferLaw& law, int y_count, int x_count) override {
        auto table = allocate<Complex>(x_count, y_count);
        for_each_row(table, [&](int kx) { loops::tabulate(law, kx, table.row(kx), y_count); });
        return table;
    }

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

    template <class T>
    Buffer<T> along_y(const BandBuffer<T>& band, const Buffer<T>& values) {
        auto result = allocate<T>(band.outputs(), values.columns);
        parallel_ranges(result.rows, band.weights.size() / result.rows * result.columns / 4, [&](int begin, int end) {
            for (int y = begin; y < end; ++y) {
                const BandRow row = band.rows.data()[y];
                loops::combine_rows(values.row(row.first), band.weights.data() + row.start, row.count, result.row(y),
                                    result.columns);
            }
        });
        return result;
    }

    /// Only the pass along y vectorises, so x is done transposed, while the array has its fewest rows.
    template <class T>
    Buffer<T> along_both(const BandBuffer<T>& y, const BandBuffer<T>& x, const Buffer<T>& values) {
        const auto along_x = [&](const Buffer<T>& from) { return transposed(along_y(x, transposed(from))); };
        return y.outputs() < values.rows ? along_x(along_y(y, values)) : along_y(y, along_x(values));
    }
};

}  // namespace

template <class T>
Buffer<T> transposed(const Buffer<T>& values) {
    constexpr int strip = 64 / sizeof(T);  // A cache line of the result.
    auto result = cpu_backend().allocate<T>(values.columns, values.rows);
    parallel_ranges((values.rows + strip - 1) / strip, strip * values.columns, [&](int begin, int end) {
        for (int top = begin * strip; top < end * strip; top += strip) {
            const int bottom = std::min(top + strip, values.rows);
            if constexpr (std::is_same_v<T, Complex>) {
                if (bottom - top == loops::tile) {
                    loops::transpose_strip(values.row(top), values.columns, values.columns, result.data() + top,
                                           result.columns);
                    continue;
                }
            }
            for (int x = 0; x < values.columns; ++x) {
                for (int y = top; y < bottom; ++y) result.row(x)[y] = values.row(y)[x];
            }
        }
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
