#include <cufft.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>

#include "sim/twin/backend/cuda_kernels.cuh"

namespace lightbench::twin {
namespace {

/// Each host thread has a stream of its own, so that several images overlap on the GPU.
const cudaStream_t stream = cudaStreamPerThread;

void check(cudaError_t status) {
    if (status != cudaSuccess) {
        throw std::runtime_error(std::string("the GPU reports: ") + cudaGetErrorString(status));
    }
}

void check(cufftResult status) {
    if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT reports error " + std::to_string(status));
}

template <class T>
using OnDevice = std::conditional_t<std::is_same_v<T, Complex>, float2, T>;

template <class T>
kernels::DeviceArray<OnDevice<T>> view(const Buffer<T>& buffer) {
    return {reinterpret_cast<OnDevice<T>*>(buffer.data()), buffer.rows, buffer.columns};
}

/// A spectrum that has room to spare is held with zero frequency in the middle of its rows, so that the band is one
/// run of columns and the rest need no transform. Changing the sign of every other column of the field does that.
int middle_of(int period, int half_band) { return period % 2 == 0 && 2 * half_band < period ? period / 2 : 0; }

kernels::AxisView view(const ConvolutionAxis& axis, int in_middle = 0, int out_middle = 0) {
    return {view(axis.weights).values, axis.half_band, axis.in_period, axis.out_period, in_middle, out_middle};
}

/// Several rows to a thread keep more loads in flight; one row suits elements that are long sums.
template <int RowsPerThread = 4, class T, class Element>
Buffer<T> filled(const Buffer<T>& result, const Element& element) {
    constexpr int most_blocks = 65535;
    const dim3 blocks((result.columns + kernels::block_width - 1) / kernels::block_width,
                      std::min(most_blocks, (result.rows + RowsPerThread - 1) / RowsPerThread));
    kernels::fill<RowsPerThread><<<blocks, kernels::block_width, 0, stream>>>(view(result), element);
    check(cudaGetLastError());
    return result;
}

class CudaBackend final : public Backend {
public:
    CudaBackend() {
        cudaDeviceProp properties{};
        check(cudaGetDeviceProperties(&properties, 0));
        name_ = properties.name;
        // Freed memory stays in the pool, up to a quarter of the card.
        cudaMemPool_t pool = nullptr;
        check(cudaDeviceGetDefaultMemPool(&pool, 0));
        std::uint64_t kept = properties.totalGlobalMem / 4;
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
        // A card that cannot run the kernels fails here, while the CPU can still take over.
        tabulate({{}, {1, 1, 1}, {1, 1, 1}}, 1, 1);
        finish();
    }

    std::string name() const override { return name_; }

    Buffer<Complex> tabulate(const TransferLaw& law, int y_count, int x_count) override {
        const auto table = allocate<Complex>(y_count, x_count);
        return law.space.media == 1 ? filled(table, kernels::Transfer<1>{law})
                                    : filled(table, kernels::Transfer<Space::most_media>{law});
    }

    Buffer<Complex> tabulate(const Buffer<Complex>& quadrant) override { return quadrant; }

    Buffer<Complex> convolve(const Convolution& convolution, const Buffer<Complex>& field,
                             const Buffer<Complex>& screen) override {
        const auto& [y, x, table, law] = convolution;
        const auto transfer = table.memory ? table : tabulate(law, y.half_band + 1, x.half_band + 1);
        const int in_middle = middle_of(x.in_period, x.half_band);
        const int out_middle = middle_of(x.out_period, x.half_band);
        const auto spectrum = filled(allocate<Complex>(y.in_period, x.in_period),
                                     kernels::Padded{view(field), view(screen), in_middle > 0});
        transform_rows(spectrum, field.rows, CUFFT_FORWARD);
        transform_columns(spectrum, in_middle, x.half_band, CUFFT_FORWARD);

        const bool same_bins = y.in_period == y.out_period && x.in_period == x.out_period;
        const auto filtered = same_bins ? spectrum : allocate<Complex>(y.out_period, x.out_period);
        const auto along_x = view(x, in_middle, out_middle);
        if (2 * y.half_band >= y.out_period || 2 * x.half_band >= x.out_period) {
            filled<1>(filtered, kernels::Filtered<true>{view(spectrum), view(transfer), view(y), along_x});
        } else {
            filled(filtered, kernels::Filtered<false>{view(spectrum), view(transfer), view(y), along_x});
        }

        transform_columns(filtered, out_middle, x.half_band, CUFFT_INVERSE);
        transform_rows(filtered, y.out_count, CUFFT_INVERSE);
        return filled(allocate<Complex>(y.out_count, x.out_count), kernels::Padded{view(filtered), {}, out_middle > 0});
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
        return filled(allocate<Complex>(values.rows, values.columns), kernels::Phasor{view(values), scale});
    }

    Buffer<float> imaginary_part(const Buffer<Complex>& values) override {
        return filled(allocate<float>(values.rows, values.columns), kernels::ImaginaryPart{view(values)});
    }

    Buffer<float> squared_magnitude(const Buffer<Complex>& field) override {
        return filled(allocate<float>(field.rows, field.columns), kernels::SquaredMagnitude{view(field)});
    }

    Buffer<Complex> weighted_conjugate(const Buffer<float>& weights, const Buffer<Complex>& field) override {
        return filled(allocate<Complex>(field.rows, field.columns),
                      kernels::WeightedConjugate{view(weights), view(field)});
    }

    void add_product(Buffer<Complex>& sum, const Buffer<Complex>& a, const Buffer<Complex>& b) override {
        sum = filled(sum.memory ? sum : allocate<Complex>(a.rows, a.columns),
                     kernels::ProductPlus{view(a), view(b), view(sum)});
    }

    void finish() override { check(cudaStreamSynchronize(stream)); }

private:
    struct Plan {
        cufftHandle handle;
        std::size_t work_bytes;
    };

    std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
        void* memory = nullptr;
        check(cudaMallocAsync(&memory, std::max<std::size_t>(bytes, 1), stream));
        return {memory, [](void* unused) { cudaFreeAsync(unused, stream); }};
    }

    void copy(void* to, const void* from, std::size_t bytes) override {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    }

    template <bool AlongY, class T>
    Buffer<T> along(const BandBuffer<T>& band, const Buffer<T>& values) {
        return filled<1>(
            allocate<T>(AlongY ? band.outputs() : values.rows, AlongY ? values.columns : band.outputs()),
            kernels::Resampled<OnDevice<T>, AlongY>{view(values), band.rows.data(), view(band.weights).values});
    }

    /// The pass along x reads memory less tidily, so it runs while the array has its fewest rows.
    template <class T>
    Buffer<T> along_both(const BandBuffer<T>& y, const BandBuffer<T>& x, const Buffer<T>& values) {
        return y.outputs() < values.rows ? along<false>(x, along<true>(y, values))
                                         : along<true>(y, along<false>(x, values));
    }

    /// At least the first `count` rows; rounding that up lets similar grids share a plan.
    void transform_rows(const Buffer<Complex>& values, int count, int direction) {
        transform(view(values).values, values.columns, 1, values.columns, std::min(values.rows, (count + 63) / 64 * 64),
                  direction);
    }

    void transform_columns(const Buffer<Complex>& values, int middle, int half_band, int direction) {
        const int skipped = middle == 0 ? 0 : (middle - half_band - 1) / 32 * 32;
        transform(view(values).values + skipped, values.rows, values.columns, 1, values.columns - 2 * skipped,
                  direction);
    }

    void transform(float2* values, long long length, long long stride, long long distance, long long count,
                   int direction) {
        constexpr std::size_t most_plans = 256;
        const std::scoped_lock lock(plans_mutex_);
        const std::tuple shape{length, stride, count};
        if (plans_.count(shape) == 0) {
            if (plans_.size() == most_plans) {
                check(cudaDeviceSynchronize());
                for (const auto& [unused, plan] : plans_) cufftDestroy(plan.handle);
                plans_.clear();
            }
            Plan plan{};
            check(cufftCreate(&plan.handle));
            check(cufftSetAutoAllocation(plan.handle, 0));
            check(cufftMakePlanMany64(plan.handle, 1, &length, &length, stride, distance, &length, stride, distance,
                                      CUFFT_C2C, count, &plan.work_bytes));
            check(cufftSetStream(plan.handle, stream));
            check(cudaDeviceSynchronize());  // Its tables are then ready for every stream.
            plans_.emplace(shape, plan);
        }
        const Plan& plan = plans_.at(shape);
        const auto work = plan.work_bytes > 0 ? allocate_bytes(plan.work_bytes) : nullptr;
        if (work) check(cufftSetWorkArea(plan.handle, work.get()));
        check(cufftExecC2C(plan.handle, values, values, direction));
    }

    std::string name_;
    std::mutex plans_mutex_;
    std::map<std::tuple<long long, long long, long long>, Plan> plans_;
};

}  // namespace
}  // namespace lightbench::twin

/// Called once. The back end is never destroyed, since buffers may outlive `main`.
extern "C" lightbench::twin::Backend* lightbench_cuda_backend() { return new lightbench::twin::CudaBackend; }
