#include "daemon/bench/bench_facts.hpp"

#include "tests/support.hpp"

namespace lightbench::daemon {
namespace {

/// Whether that change makes a record of this kind stale.
bool bears_on(const std::string& kind, const BenchFacts& then, const std::string& path) {
    BenchFacts now = then;
    now[path] = "another";
    return !change_between(facts_for_record(then, kind), facts_for_record(now, kind)).empty();
}

const BenchFacts optics_and_fibre{{"/devices/camera/driver", "ideal-camera"},
                                  {"/devices/meter/driver", "ideal-meter"},
                                  {"/optics/camera", "camera"},
                                  {"/optics/bandwidth", "5 nm"},
                                  {"/fibre/meter", "meter.power"}};

TEST(BenchFacts, EachExperimentSaysWhatItsOwnRecordsDependOn) {
    EXPECT_TRUE(bears_on("fibre", optics_and_fibre, "/fibre/meter"));
    EXPECT_TRUE(bears_on("fibre", optics_and_fibre, "/devices/meter/driver"));
    EXPECT_FALSE(bears_on("fibre", optics_and_fibre, "/optics/bandwidth"));
    EXPECT_TRUE(bears_on("registration", optics_and_fibre, "/optics/bandwidth"));
    EXPECT_FALSE(bears_on("registration", optics_and_fibre, "/fibre/meter"));
}

TEST(BenchFacts, ARecordThatNoExperimentClaimsDependsOnEverySection) {
    for (const char* path : {"/fibre/meter", "/optics/bandwidth"})
        EXPECT_TRUE(bears_on("unheard of", optics_and_fibre, path)) << path;
}

}  // namespace
}  // namespace lightbench::daemon
