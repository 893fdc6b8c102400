#include "sim/bench/port.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cmath>

namespace lightbench::virtual_bench {

using enum Fault::Kind;

Port::Port(Loop& loop, Emulator& emulator, bool tcp, LinkTiming timing, std::filesystem::path link, std::uint64_t seed,
           std::function<void(std::string_view)> breach)
    : loop_(loop),
      emulator_(emulator),
      tcp_(tcp),
      timing_(timing),
      link_(std::move(link)),
      random_(seed),
      breach_(std::move(breach)) {
    plug();
}

void Port::plug() {
    if (listener_ || far_end_) return;
    tcp_ ? listen() : open_terminal();
}

void Port::unplug() {
    if (!link_.empty()) std::filesystem::remove(link_);
    accepting_ = reading_ = flushing_ = nullptr;
    outgoing_.clear();
    for (Descriptor* descriptor : {&listener_, &wire_, &far_end_}) *descriptor = Descriptor();
}

void Port::open_terminal() {
    Descriptor near_end = Descriptor::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
    std::array<char, 64> path{};
    if (::unlockpt(near_end.get()) != 0 || ::ptsname_r(near_end.get(), path.data(), path.size()) != 0) {
        throw os_error(Cause::internal, "cannot make a pseudo-terminal");
    }
    far_end_ = Descriptor::open(path.data(), O_RDWR | O_NOCTTY);
    termios settings{};
    ::tcgetattr(far_end_.get(), &settings);
    ::cfmakeraw(&settings);
    if (emulator_.baud() != 0) ::cfsetspeed(&settings, emulator_.baud());
    ::tcsetattr(far_end_.get(), TCSANOW, &settings);
    name_ = link_.empty() ? path.data() : link_.string();
    if (!link_.empty()) {
        std::filesystem::remove(link_);
        std::filesystem::create_symlink(path.data(), link_);
    }
    watch(std::move(near_end));
}

void Port::listen() {
    Descriptor listener(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int on = 1;
    ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    ::setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    sockaddr_in address{AF_INET, htons(tcp_port_), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener.get(), generic, size) != 0 || ::listen(listener.get(), 4) != 0) {
        throw os_error(Cause::internal, "cannot listen on loopback");
    }
    ::getsockname(listener.get(), generic, &size);
    tcp_port_ = ntohs(address.sin_port);
    name_ = fmt::format("tcp://127.0.0.1:{}", tcp_port_);
    listener_ = std::move(listener);
    accepting_ = loop_.when_readable(listener_.get(), [this] {
        Descriptor client(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (client) watch(std::move(client));
    });
}

void Port::watch(Descriptor descriptor) {
    reading_ = nullptr;
    wire_ = std::move(descriptor);
    if (wire_) reading_ = loop_.when_readable(wire_.get(), [this] { receive(); });
}

void Port::receive() {
    std::array<char, 4096> buffer;
    const auto count = ::read(wire_.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) return watch(Descriptor());
    check_baud();
    if (strikes(deaf)) return;
    std::string bytes(buffer.data(), count);
    const Duration start = incoming_.empty() ? now() : std::max(now(), incoming_.back().first);
    incoming_.emplace_back(start + time_on_wire(bytes.size()), std::move(bytes));
    pass_on();
}

void Port::pass_on() {
    for (; !incoming_.empty() && incoming_.front().first <= now(); incoming_.pop_front())
        emulator_.receive(incoming_.front().second);
    if (!incoming_.empty()) passing_on_ = loop_.after(incoming_.front().first - now() + 1_us, [this] { pass_on(); });
}

Duration Port::time_on_wire(std::size_t bytes) const {
    constexpr double bits_a_byte = 10;
    if (emulator_.baud() == 0) return {};
    return 1_s * (timing_.scale * bits_a_byte * static_cast<double>(bytes) / emulator_.baud());
}

void Port::check_baud() {
    if (tcp_ || emulator_.baud() == 0) return;
    termios actual{};
    termios wanted{};
    ::tcgetattr(far_end_.get(), &actual);
    ::cfsetspeed(&wanted, emulator_.baud());
    const bool wrong = ::cfgetospeed(&actual) != ::cfgetospeed(&wanted);
    if (wrong && !wrong_baud_) breach_(fmt::format("the port is not set to {} baud", emulator_.baud()));
    wrong_baud_ = wrong;
}

bool Port::strikes(Fault::Kind kind) {
    const auto found = faults_.find(kind);
    if (found == faults_.end()) return false;
    Fault& fault = found->second;
    const bool hit = fault.count-- > 0 || std::bernoulli_distribution(fault.chance)(random_);
    struck_ += hit ? 1 : 0;
    return hit;
}

void Port::send(std::string reply) {
    if (!wire_ || reply.empty() || strikes(drop)) return;
    if (strikes(corrupt)) reply[random_() % reply.size()] ^= static_cast<char>(1 << random_() % 8);
    if (strikes(nul)) reply += '\0';
    Duration due = sending_until_ = std::max(now(), sending_until_) + time_on_wire(reply.size());
    if (const Duration tick = timing_.latency * timing_.scale; tick > 0_s) due = tick * std::ceil(due / tick);
    if (strikes(delay)) due += faults_[delay].time;
    if (!outgoing_.empty()) due = std::max(due, outgoing_.back().first);
    if (strikes(split)) {
        for (const char byte : reply) outgoing_.emplace_back(due += faults_[split].time, std::string(1, byte));
    } else {
        outgoing_.emplace_back(due, std::move(reply));
    }
    flush();
}

void Port::flush() {
    for (; !outgoing_.empty() && outgoing_.front().first <= now(); outgoing_.pop_front()) {
        // As on a real line, what nobody reads is lost.
        const std::string& bytes = outgoing_.front().second;
        std::ignore = tcp_ ? ::send(wire_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL)
                           : ::write(wire_.get(), bytes.data(), bytes.size());
    }
    if (!outgoing_.empty()) flushing_ = loop_.after(outgoing_.front().first - now() + 1_us, [this] { flush(); });
}

}  // namespace lightbench::virtual_bench
