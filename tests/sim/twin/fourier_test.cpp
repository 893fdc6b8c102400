#include "sim/twin/backend/fourier.hpp"

#include <future>

#include "sim/twin/backend/cpu.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

TEST(Transform, IsPlannedOnManyThreadsAtOnceAndKeepsItsInput) {
    const auto transform_spikes = [](int first_length) {
        for (int length = first_length; length < 400; length += 3) {
            const auto spike = cpu_backend().allocate<Complex>(1, length);
            const auto wave = cpu_backend().allocate<Complex>(1, length);
            std::fill_n(spike.data(), length, Complex());
            spike.data()[1] = 1;
            Transform(length, Transform::forward)(spike.data(), wave.data());
            for (int bin = 0; bin < length; ++bin) {
                const Complex expected(std::polar(1.0, -2 * std::numbers::pi * bin / length));
                ASSERT_LT(std::abs(wave.data()[bin] - expected), 1e-5) << length;
                ASSERT_EQ(spike.data()[bin], Complex(bin == 1 ? 1 : 0)) << length;
            }
        }
    };
    std::array<std::future<void>, 6> threads;
    for (int index = 0; index < 6; ++index)
        threads[index] = std::async(std::launch::async, transform_spikes, 2 + index);
    for (auto& thread : threads) thread.get();
}

TEST(Transform, RefusesArraysUnlikeThoseOfItsPlan) {
    const auto buffer = cpu_backend().allocate<Complex>(1, 64);
    for (const int apart : {0, 8, 17}) {
        EXPECT_THAT(refusal([&] { Transform(16, Transform::forward)(buffer.data(), buffer.data() + apart); }),
                    HasSubstr("unlike"));
    }
}

}  // namespace
}  // namespace lightbench::twin
