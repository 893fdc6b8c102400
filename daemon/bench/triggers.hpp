#pragma once

#include "daemon/bench/instrument.hpp"
#include "drivers/triggering.hpp"

namespace lightbench::daemon {

struct Bench;

/// A wire from a projector's trigger output to a camera's input.
struct TriggerLine {
    Instrument& projector;
    drivers::Sequencer& sequencer;
    std::string output;
    Instrument& camera;
    drivers::TriggeredCamera& sensor;
    std::string input;
};

/// From the bench file's `triggers`.
std::vector<TriggerLine> trigger_lines(const Bench& bench);

/// Null unless the instrument's projector is of a kind that can play sequences.
drivers::Sequencer* sequencer_of(const Instrument& instrument);

/// A sequence as the camera saw it.
struct Playing {
    std::vector<drivers::TimedFrame> frames;
    double began = 0;  ///< By the wall clock.
    double ended = 0;
};

/// Loads the sequence and plays it once, with the camera waiting for its pulses.
Task<Playing> play(const TriggerLine& line, drivers::PatternSequence sequence, Duration exposure);

}  // namespace lightbench::daemon
