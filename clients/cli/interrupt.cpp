#include "clients/cli/interrupt.hpp"

#include <unistd.h>

#include <csignal>

#include "common/process.hpp"

namespace lightbench::cli {
namespace {

volatile std::sig_atomic_t listener = -1;

void tell_listener(int /*signal*/) {
    std::signal(SIGINT, SIG_DFL);
    [[maybe_unused]] const auto written = ::write(listener, "!", 1);
}

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> action) {
    std::tie(heard_, told_) = socket_pair();
    listener = told_.get();
    std::signal(SIGINT, tell_listener);
    thread_ = std::thread([this, action = std::move(action)] {
        if (!read_text(heard_, "!").empty()) action();
    });
}

OnInterrupt::~OnInterrupt() {
    std::signal(SIGINT, SIG_DFL);
    told_ = Descriptor();
    thread_.join();
}

}  // namespace lightbench::cli
