#include "daemon/plan/pairing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace lightbench::daemon {
namespace {

using drivers::TimedFrame;

constexpr Duration period = 3_ms;

/// Its exposure tells when it really began, in periods.
TimedFrame frame_at(double place, std::int64_t number, double clock_rate = 1) {
    return {{nullptr, period * place}, 77_s + period * place * clock_rate, number};
}

TEST(Pairing, NeverGivesAFrameAnotherPulsesPlace) {
    std::mt19937 random(3);
    std::uniform_real_distribution<double> uniform;
    int paired = 0;
    int pulses_in_all = 0;
    for (int trial = 0; trial < 2000; ++trial) {
        const std::size_t pulses = 7 + random() % 394;
        const double clock_rate = 1 + 200e-6 * (2 * uniform(random) - 1);
        std::vector<TimedFrame> frames;
        for (std::size_t pulse = 0; pulse < pulses; ++pulse) {
            const auto place = static_cast<double>(pulse);
            if (uniform(random) < 0.05) continue;
            frames.push_back(frame_at(place + 0.005 * uniform(random), std::ssize(frames), clock_rate));
            if (uniform(random) < 0.05)
                frames.push_back(frame_at(place + 0.01 + 0.98 * uniform(random), std::ssize(frames), clock_rate));
        }
        pulses_in_all += static_cast<int>(pulses);
        const Pairing pairing = pair_by_time(frames, pulses, period).value_or(Pairing());
        for (std::size_t place = 0; place < pairing.size(); ++place) {
            if (pairing[place] == nullptr) continue;
            ++paired;
            // The DLPC900 shows a pattern from 100 us before its pulse.
            ASSERT_LT(abs(pairing[place]->exposure - period * static_cast<double>(place)), 100_us) << trial;
        }
    }
    EXPECT_GT(paired, 0.8 * pulses_in_all);
}

TEST(Pairing, DoubtsACameraThatRunsFreeOrWhoseCounterStands) {
    std::vector<TimedFrame> frames;
    std::vector<TimedFrame> free_running;
    for (int place = 0; place < 100; ++place) {
        frames.push_back(frame_at(place, place));
        free_running.push_back(frame_at(place, place, 0.99));
    }
    EXPECT_EQ(std::ranges::count(pair_by_time(frames, 100, period).value(), nullptr), 0);
    EXPECT_FALSE(pair_by_time(free_running, 100, period));
    EXPECT_FALSE(pair_by_time(std::span(frames).subspan(1), 100, period));
    frames[50].number = frames[49].number;
    EXPECT_FALSE(pair_by_time(frames, 100, period));
}

class Markers : public ::testing::Test {
protected:
    std::vector<drivers::PlacedPattern> patterns() {
        std::vector<drivers::PlacedPattern> made;
        for (int count = 0; count < 20; ++count) {
            const auto pattern = std::make_shared<drivers::Pattern>(Shape{16, 16});
            for (std::uint8_t& mirror : pattern->values()) mirror = random_() % 2;
            made.push_back({pattern});
        }
        return made;
    }

    /// Whether the markers of `asked` bear out the frames of `seen`, in which a lit mirror adds `contrast`.
    bool accepts(const MarkedSequence& asked, std::span<const drivers::PlacedPattern> seen, double contrast) {
        std::normal_distribution<double> noise(1000, 5);
        std::vector<Frame> frames;
        for (const drivers::PlacedPattern& placed : seen) {
            const auto image = std::make_shared<RawImage>(Shape{16, 16});
            for (std::size_t at = 0; at < image->size(); ++at) {
                const bool is_lit = at < placed.pattern->size() && placed.pattern->data()[at] != 0;
                image->data()[at] = static_cast<std::uint16_t>(noise(random_) + (is_lit ? contrast : 0));
            }
            frames.push_back({image, 1_ms});
        }
        Pairing pairing(frames.size());
        std::ranges::transform(frames, pairing.begin(), [](const Frame& frame) { return &frame; });
        return asked.bears_out(pairing);
    }

private:
    std::mt19937 random_{1};
};

TEST_F(Markers, PassAtAnyContrastAndExposeThePreviousSequence) {
    for (int trial = 0; trial < 50; ++trial) {
        const MarkedSequence previous(patterns(), trial % 2 == 0);
        const MarkedSequence sequence(patterns(), trial % 2 == 1);
        for (const double contrast : {0, 3, 10, 15, 500, -500})
            EXPECT_TRUE(accepts(sequence, sequence.all(), contrast)) << contrast;
        for (const double contrast : {30, -500}) EXPECT_FALSE(accepts(sequence, previous.all(), contrast)) << contrast;
    }
}

TEST_F(Markers, ExposeAnyLagWhateverCameBefore) {
    for (int trial = 0; trial < 20; ++trial) {
        const MarkedSequence sequence(patterns(), trial % 2 == 1);
        for (auto seen : {patterns(), MarkedSequence(patterns(), trial % 2 == 0).all()}) {
            seen.insert(seen.end(), sequence.all().begin(), sequence.all().end());
            const std::size_t length = sequence.all().size();
            for (std::size_t lag = 1; lag <= 16; ++lag)
                EXPECT_FALSE(accepts(sequence, std::span(seen).last(length + lag).first(length), 100)) << lag;
        }
    }
}

}  // namespace
}  // namespace lightbench::daemon
