// Times the encoding of 24 patterns of 1920 x 1080, against one copy of the same bytes. Fails at 50 ms.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <random>

#include "drivers/ti/image_codec.hpp"

namespace {

using namespace lightbench::drivers::dlpc900;

double best_milliseconds(const std::function<void()>& work) {
    std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
    for (int round = 0; round < 9; ++round) {
        const auto start = std::chrono::steady_clock::now();
        work();
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return best.count();
}

}  // namespace

int main() {
    std::minstd_rand random(1);
    const auto coin = [&] { return (random() >> 16 & 1) != 0; };
    const std::vector<std::pair<std::string, std::function<bool(int plane, int y, int x)>>> kinds{
        {"gratings", [](int plane, int y, int x) { return (x * (plane + 1) + y * (plane % 5)) / 40 % 2 != 0; }},
        {"discs", [](int plane, int y, int x) { return std::hypot(y - 540, x - 960) < 20 * (plane + 1); }},
        {"noise", [&](int, int, int) { return coin(); }},
        {"noise in one", [&](int plane, int, int) { return plane == 0 && coin(); }},
        {"noise in two", [&](int plane, int, int) { return plane < 2 && coin(); }},
    };
    std::vector<Plane> patterns(planes_per_image, Plane({1080, 1920}));
    std::vector<Plane> copies = patterns;
    std::vector<Patch> planes(patterns.size());
    std::ranges::transform(patterns, planes.begin(), [](const Plane& pattern) { return Patch{&pattern}; });
    double slowest = 0;
    for (const auto& [name, bright] : kinds) {
        for (int plane = 0; plane < std::ssize(patterns); ++plane) {
            for (int at = 0; at < 1080 * 1920; ++at) patterns[plane].data()[at] = bright(plane, at / 1920, at % 1920);
        }
        std::size_t size = 0;
        const double encoding = best_milliseconds([&] { size = encode_image(planes, {1080, 1920}, 0).size(); });
        const double copying = best_milliseconds([&] { copies = patterns; });
        fmt::print("{:13} {:5.1f} ms, {:4.1f} x a copy, {:7} bytes\n", name, encoding, encoding / copying, size);
        slowest = std::max(slowest, encoding);
    }
    return slowest < 50 ? 0 : 1;
}
