#include "daemon/plan/pattern_pacer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/exposure.hpp"
#include "daemon/bench/exposure.hpp"
#include "daemon/bench/projector_field.hpp"
#include "daemon/bench/triggers.hpp"
#include "daemon/plan/pairing.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {
namespace {

using drivers::PlacedPattern;
using Role = Parameter::Role;

constexpr std::size_t markers = MarkedSequence::markers;
constexpr DataSize most_frames = 256_MB;
/// What a crash can cost, and how long the other settings go unread.
constexpr Duration longest_sequence = 10_s;
/// Beside a longer one, an upload takes little time and the markers much.
constexpr Duration longest_exposure = 250_ms;
/// With the markers, they fill one image of 24. A first automatic exposure is found on so many.
constexpr std::size_t few_patterns = 18;
constexpr int most_fruitless_sequences = 5;
constexpr double most_stretch = 20;

/// One step of a burst, until it has all its frames.
struct Shot {
    PlacedPattern pattern;
    Duration exposure;  ///< To ask for.
    std::vector<Frame> frames;
    store::Timestamp time = 0;
    int retries = 0;
    int searches = 0;
};

/// What one frame of a sequence came to.
struct Outcome {
    std::optional<Frame> frame;
    std::optional<Duration> better_exposure;
};

/// No value if the whole sequence is in doubt.
using Outcomes = std::optional<std::vector<Outcome>>;

/// `searching` is the format of a camera whose exposure is automatic.
Outcomes judge(const Playing& playing, const MarkedSequence& sequence, Duration period,
               const std::optional<SensorFormat>& searching) {
    const auto pairing = pair_by_time(playing.frames, sequence.all().size(), period);
    if (!pairing || !sequence.bears_out(*pairing)) return std::nullopt;
    std::vector<Outcome> outcomes(sequence.all().size() - markers);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
        const Frame* frame = (*pairing)[MarkedSequence::place_of(index)];
        if (frame == nullptr) continue;
        outcomes[index] = {*frame, searching ? calibration::better_exposure(*frame, *searching) : std::nullopt};
    }
    return outcomes;
}

class PatternPacer final : public Pacer {
public:
    PatternPacer(TriggerLine line, const Parameter& pattern, const Plan& plan, std::size_t most_frames_a_burst)
        : line_(std::move(line)),
          field_(ProjectorField::of(line_.projector)),
          exposure_(*plan.bench.catalog.find(&line_.camera, Role::exposure)),
          format_(plan.detectors.front()->format.value()),
          capacity_(most_frames_a_burst),
          is_interleaved_(plan.interleaving.points_for(1) > 1) {
        paced = {&pattern};
        fewest = 4;
    }

    bool admits(Burst burst, const Step& next) const override {
        const auto* seconds = std::get_if<double>(find_value(next.settings, &exposure_));
        return find_value(next.settings, paced.front()) != nullptr && (burst.size() + 1) * next.average <= capacity_ &&
               (next.lagging != &line_.camera || next.lag == 0) &&
               (seconds == nullptr || *seconds <= longest_exposure.si());
    }

    std::vector<Delay> cost(Burst burst, const std::vector<Value>& values) const override {
        // Some patterns are taken again at an exposure of their own.
        constexpr double search_factor = 1.3;
        const auto* seconds = std::get_if<double>(&values[exposure_.index]);
        const Duration period =
            period_for(seconds != nullptr ? 1_s * *seconds : line_.camera.parts().camera->usual_exposure(), 1);
        std::vector<PlacedPattern> patterns;
        for (const Step& step : burst) patterns.insert(patterns.end(), step.average, pattern_of(step));
        const bool like_last = seconds != nullptr && !is_interleaved_ && burst.front().grid_index > 0 &&
                               patterns.size() + burst.front().average > capacity_;
        Duration loading;
        Duration playing;
        for (std::span rest(patterns); !rest.empty();) {
            const auto some = rest.first(std::min(rest.size(), most_at(period)));
            const MarkedSequence sequence({some.begin(), some.end()}, false);
            loading += line_.sequencer.load_time(sequence.all(), like_last);
            playing += period * static_cast<double>(sequence.all().size());
            rest = rest.subspan(some.size());
        }
        const double factor = seconds != nullptr ? 1 : search_factor;
        return {{"uploading patterns to " + line_.projector.name(), loading * factor},
                {"exposing and reading " + line_.camera.name(), playing * factor}};
    }

    Task<> take(Bench& /*bench*/, Burst burst, Deliver deliver) const override {
        const auto first_step = static_cast<double>(burst.front().grid_index);
        if (!line_.camera.exposure && !guess_ && burst.size() > few_patterns) {
            co_await take_all(burst.first(few_patterns), first_step, deliver);
            burst = burst.subspan(few_patterns);
        }
        co_await take_all(burst, first_step, deliver);
    }

private:
    PlacedPattern pattern_of(const Step& step) const {
        return place(std::get<Picture>(*find_value(step.settings, paced.front())).pattern, field_);
    }

    Duration period_for(Duration exposure, double stretch) const {
        // The camera's clock may be the slower one, and it begins a moment after the pulse.
        const Duration rest = std::max(line_.sensor.recovery_time() + 50_us, drivers::PatternSequence::gap + 150_us);
        const auto [shortest, longest] = line_.sequencer.period_range();
        const Duration least = std::max(exposure * 1.001 + rest, shortest);
        return 1_us * std::ceil(std::max(least, std::min(least * stretch, longest)) / 1_us);
    }

    std::size_t most_at(Duration period) const {
        return std::min(capacity_, std::max(few_patterns, static_cast<std::size_t>(longest_sequence / period)));
    }

    Task<> take_all(Burst burst, double first_step, const Deliver& deliver) const {
        const auto average = static_cast<std::size_t>(burst.front().average);
        const auto [shortest, longest] = automatic_exposures(line_.camera);
        const Duration usual = std::clamp(line_.camera.parts().camera->usual_exposure(), shortest, longest);
        std::vector<Shot> shots;
        for (const Step& step : burst)
            shots.push_back({pattern_of(step), line_.camera.exposure.value_or(guess_.value_or(usual))});
        int fruitless = 0;
        for (std::span rest(shots); !rest.empty();) {
            fruitless = co_await take_some(rest, average, fruitless > 0) ? 0 : fruitless + 1;
            if (fruitless == most_fruitless_sequences) {
                throw Error(Cause::timeout,
                            fmt::format("the frames of {} could not be paired with the patterns of {} in {} tries",
                                        line_.camera.name(), line_.projector.name(), fruitless),
                            "Check the trigger line, and 'lightbench calibrate lag' if the camera's frames lag. "
                            "'timing: stepped' needs no trigger");
            }
            std::vector<TimedPoint> points;
            for (; !rest.empty() && rest.front().frames.size() == average; rest = rest.subspan(1)) {
                Shot& shot = rest.front();
                const Value& picture = *find_value(burst[shots.size() - rest.size()].settings, paced.front());
                points.push_back({.time = shot.time,
                                  .readings = {{.frames = std::move(shot.frames), .exposure_guess = shot.exposure}},
                                  .found = {{paced.front(), picture}},
                                  .retries = shot.retries,
                                  .extras = {{{"burst_start", store::Role::about}, first_step}}});
            }
            co_await deliver(std::move(points));
        }
        if (line_.camera.exposure) co_return;
        const auto middle = shots.begin() + std::ssize(shots) / 2;
        std::ranges::nth_element(shots, middle, {}, &Shot::exposure);
        guess_ = middle->exposure;
    }

    /// Plays one sequence, for the first of `shots` and the others that its exposure suits. False if nothing came of
    /// it.
    Task<bool> take_some(std::span<Shot> shots, std::size_t average, bool afresh) const {
        const Duration exposure = shots.front().exposure;
        const Duration period = period_for(exposure, stretch_);
        std::vector<Shot*> owners;
        std::vector<PlacedPattern> patterns;
        for (Shot& shot : shots) {
            const double ratio = exposure / shot.exposure;
            if (shot.exposure != exposure && (!shot.frames.empty() || ratio < 0.6 || ratio > 1.4)) continue;
            const std::size_t count = std::min(average - shot.frames.size(), most_at(period) - owners.size());
            if (count > 0) shot.exposure = exposure;
            owners.insert(owners.end(), count, &shot);
            patterns.insert(patterns.end(), count, shot.pattern);
        }
        const auto sequence = std::make_shared<const MarkedSequence>(patterns, ++sequences_ % 2 == 1);
        const std::size_t pulses = sequence->all().size();
        const auto playing = std::make_shared<const Playing>(
            co_await play(line_, {.patterns = sequence->all(), .period = period, .afresh = afresh}, exposure));
        if (playing->frames.empty()) {
            throw Error(Cause::timeout,
                        fmt::format("{} took no frame while {} played", line_.camera.name(), line_.projector.name()),
                        fmt::format("Check the wire from {} to {}, or write 'timing: stepped' in the plan",
                                    line_.output, line_.input));
        }
        // A camera that is slower than it says misses every second pulse, or more.
        if (3 * playing->frames.size() < 2 * pulses) stretch_ = std::min(stretch_ * 1.5, most_stretch);

        const auto outcomes = std::make_shared<Outcomes>();
        const auto searching = line_.camera.exposure ? std::nullopt : std::optional(format_);
        const std::function<void()> work = [=] { *outcomes = judge(*playing, *sequence, period, searching); };
        co_await off_loop(work);
        const double spacing = std::min(period.si(), (playing->ended - playing->began) / static_cast<double>(pulses));
        bool has_progressed = false;
        for (std::size_t index = 0; index < owners.size(); ++index) {
            Shot& shot = *owners[index];
            if (!*outcomes || !(**outcomes)[index].frame) {
                ++shot.retries;
            } else if (shot.exposure == exposure) {
                has_progressed = true;
                const auto place = static_cast<double>(MarkedSequence::place_of(index));
                keep((**outcomes)[index], playing->began + place * spacing, shot);
            }
        }
        co_return has_progressed;
    }

    /// As when stepping, a point's first frame decides whether an automatic exposure stands.
    void keep(const Outcome& outcome, store::Timestamp time, Shot& shot) const {
        if (shot.frames.empty()) {
            const auto [shortest, longest] = automatic_exposures(line_.camera);
            const Duration next =
                outcome.better_exposure ? std::clamp(*outcome.better_exposure, shortest, longest) : shot.exposure;
            if (next != shot.exposure && ++shot.searches < most_exposure_tries) {
                shot.exposure = next;
                return;
            }
            shot.time = time;
        }
        shot.frames.push_back(outcome.frame.value());
        line_.camera.shots.newest = shot.frames.back();
        ++line_.camera.shots.taken;
    }

    TriggerLine line_;
    std::optional<ProjectorField> field_;
    const Parameter& exposure_;
    SensorFormat format_;
    std::size_t capacity_;
    bool is_interleaved_;

    // What the run has learnt of the camera. Only the loop touches these.
    mutable std::optional<Duration> guess_;  ///< Where the search for an automatic exposure starts.
    mutable double stretch_ = 1;
    mutable std::uint64_t sequences_ = 0;
};

bool is_swept(const Plan& plan, const Parameter& parameter) {
    return plan.names(&parameter) && find_value(plan.fixed, &parameter) == nullptr;
}

}  // namespace

std::shared_ptr<const Pacer> pattern_pacer(const Plan& plan) {
    if (plan.detectors.size() != 1 || !plan.detectors.front()->format || !plan.readings.empty()) return nullptr;
    const Detector& camera = *plan.detectors.front();
    const double frame_bytes = static_cast<double>(camera.format->shape.size()) * (camera.format->floats ? 4 : 2);
    for (const TriggerLine& line : trigger_lines(plan.bench)) {
        const Parameter& pattern = *plan.bench.catalog.find(&line.projector, Role::picture);
        const auto wait = plan.settle.find(&pattern);
        const bool settles = pattern.settle > 0_s || (wait != plan.settle.end() && wait->second > 0_s);
        const std::size_t most =
            std::min(line.sequencer.most_patterns(), static_cast<std::size_t>(most_frames.si() / frame_bytes));
        if (&line.camera == camera.instrument && (plan.is_adaptive || is_swept(plan, pattern)) && !settles &&
            most >= 2 * markers)
            return std::make_shared<PatternPacer>(line, pattern, plan, most - markers);
    }
    return nullptr;
}

}  // namespace lightbench::daemon
