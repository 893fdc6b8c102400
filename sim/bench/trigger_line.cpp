#include "sim/bench/trigger_line.hpp"

namespace lightbench::virtual_bench {

TriggerLine::TriggerLine(PulseSource& source, std::size_t output, std::uint64_t seed) : source_(source), random_(seed) {
    source.on_pulse = [this, output](std::size_t from, const Pulse& pulse) {
        if (from == output && is_plugged_) carry(pulse);
    };
}

void TriggerLine::act(const std::string& verb, Fault fault) {
    choose(verb, {"drop", "double", "heal", "unplug", "replug"});
    if (verb == "drop") dropping_ = fault;
    if (verb == "double") doubling_ = fault;
    if (verb == "heal") dropping_ = doubling_ = Fault();
    if (verb.ends_with("plug")) is_plugged_ = verb == "replug";
}

Emulator::State TriggerLine::state() const { return {{"dropped", dropped_}, {"doubled", doubled_}}; }

bool TriggerLine::strikes(Fault& fault) {
    return fault.count-- > 0 || std::bernoulli_distribution(fault.chance)(random_);
}

void TriggerLine::carry(const Pulse& pulse) {
    if (strikes(dropping_)) {
        ++dropped_;
        return;
    }
    receiver(pulse);
    if (!strikes(doubling_)) return;
    ++doubled_;
    receiver({pulse.time + pulse.spacing * std::uniform_real_distribution()(random_), pulse.spacing, true});
}

}  // namespace lightbench::virtual_bench
