#pragma once

#include <fmt/format.h>

#include "common/text.hpp"
#include "drivers/text_codec.hpp"
#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

using drivers::decimal;
using drivers::whole_number;

/// An instrument whose commands are lines.
class TextEmulator : public Emulator {
public:
    TextEmulator(Wiring wiring, int baud) : Emulator(std::move(wiring)), baud_(baud) {}

    int baud() const final { return baud_; }
    void receive(std::string_view bytes) final {
        received_ += bytes;
        while (const auto line = drivers::take_line(received_)) send(answer(*line));
    }

protected:
    /// All the bytes of the reply; none if there is none.
    virtual std::string answer(const std::string& line) = 0;

private:
    int baud_;
    std::string received_;
};

}  // namespace lightbench::virtual_bench
