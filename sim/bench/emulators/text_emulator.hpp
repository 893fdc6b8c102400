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
        while (!is_working_) {
            const auto line = drivers::take_line(received_);
            if (!line) return;
            is_working_ = works_on(*line, [this, line] {
                is_working_ = false;
                send(answer(*line));
                receive({});
            });
            if (!is_working_) send(answer(*line));
        }
    }

protected:
    /// All the bytes of the reply; none if there is none.
    virtual std::string answer(const std::string& line) = 0;
    /// True if the line takes time. It is answered once `done` is called, and later lines wait for that.
    virtual bool works_on(const std::string& /*line*/, const std::function<void()>& /*done*/) { return false; }

private:
    int baud_;
    std::string received_;
    bool is_working_ = false;
};

}  // namespace lightbench::virtual_bench
