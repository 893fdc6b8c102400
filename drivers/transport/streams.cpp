#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <linux/serial.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "drivers/transport/transport.hpp"

namespace lightbench::drivers {
namespace {

namespace asio = boost::asio;
using Stream = asio::posix::stream_descriptor;

const std::string check_cable = "Check the cable and the instrument's power";

/// Waits for readiness and then transfers without suspending, so that cancelling loses nothing.
class StreamTransport : public Transport {
public:
    Task<> write(std::string bytes) override {
        unsent_ += bytes;
        const Duration deadline = monotonic_now() + 1_s;
        while (true) {
            const auto sent = send(stream_->native_handle(), unsent_);
            if (sent < 0 && errno != EAGAIN && errno != EINTR) throw lost();
            if (sent > 0) unsent_.erase(0, sent);
            if (unsent_.empty()) co_return;
            if (monotonic_now() > deadline) throw Error(Cause::link_lost, name_ + " takes no more data", check_cable);
            co_await ready(Stream::wait_write, deadline - monotonic_now());
        }
    }

    Task<std::string> read(Duration limit) override {
        std::string bytes = receive();
        if (!bytes.empty() || limit <= 0_s) co_return bytes;
        co_await ready(Stream::wait_read, limit);
        co_return receive();
    }

    void wake() override { changed_.notify(); }

protected:
    explicit StreamTransport(const Executor& executor)
        : stream_(std::make_shared<Stream>(executor)), changed_(executor) {}

    virtual ssize_t send(int descriptor, std::string_view bytes) const = 0;

    void adopt(int descriptor, std::string name) {
        stream_->assign(descriptor);
        stream_->native_non_blocking(true);
        name_ = std::move(name);
        unsent_.clear();
    }
    Stream& stream() { return *stream_; }

private:
    Error lost() const { return {Cause::link_lost, "the link to " + name_ + " is lost", check_cable}; }

    std::string receive() {
        std::array<char, 4096> buffer;
        const auto count = ::read(stream_->native_handle(), buffer.data(), buffer.size());
        if (count > 0) return {buffer.data(), static_cast<std::size_t>(count)};
        if (count == 0 || (errno != EAGAIN && errno != EINTR)) throw lost();
        return {};
    }

    Task<> ready(Stream::wait_type what, Duration limit) {
        stream_->async_wait(what, [changed = changed_](boost::system::error_code error) {
            if (error != asio::error::operation_aborted) changed.notify();
        });
        const absl::Cleanup waiting = [stream = stream_] {
            if (stream->is_open()) stream->cancel();
        };
        co_await changed_.wait(limit);
    }

    std::shared_ptr<Stream> stream_;
    Signal changed_;
    std::string name_;
    std::string unsent_;
};

class SerialTransport final : public StreamTransport {
public:
    SerialTransport(const Executor& executor, std::function<std::string()> locate, SerialLine line, bool take_over)
        : StreamTransport(executor), locate_(std::move(locate)), line_(line), take_over_(take_over) {}
    ~SerialTransport() override { drop_held_output(); }

    Task<> open() override {
        drop_held_output();
        stream().close();
        const std::string path = locate_();
        const int port = ::open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
        if (port < 0 && errno == EACCES) {
            throw os_error(Cause::denied, "cannot open " + path,
                           "Join the port's group (sudo usermod -aG dialout $USER), then log in again");
        }
        if (port < 0) throw os_error(Cause::link_lost, "cannot open " + path, check_cable + ", and the port's name");
        termios settings{};
        if (::tcgetattr(port, &settings) != 0) {
            ::close(port);
            throw Error(Cause::bad_input, path + " is not a serial port", "'lightbench discover' lists the ports");
        }
        if (::flock(port, LOCK_EX | LOCK_NB) != 0 && !take_over_) {
            ::close(port);
            throw Error(Cause::busy, path + " is in use", "Close the program that has it open");
        }
        adopt(port, path);

        ::cfmakeraw(&settings);
        settings.c_iflag &= ~(IXOFF | IXANY);
        settings.c_cflag = CS8 | CLOCAL | CREAD | (line_.rts_cts ? CRTSCTS : 0);
        if (::cfsetspeed(&settings, line_.baud) != 0 || ::tcsetattr(port, TCSANOW, &settings) != 0) {
            throw os_error(Cause::bad_input, "cannot set " + path + " to " + std::to_string(line_.baud) + " baud",
                           "Use a standard rate");
        }
        ask_for_low_latency(port);
        // A port with no modem lines has no adapter behind it that needs time to settle.
        const int rts = TIOCM_RTS;
        const Duration settling = ::ioctl(port, TIOCMBIS, &rts) == 0 ? line_.settling : 0_s;
        co_await sleep_for(settling);
        ::tcflush(port, TCIFLUSH);
        co_await sleep_for(settling);
    }

private:
    /// An FTDI adapter holds each reply for up to 16 ms, and with this flag for 1 ms. Other ports may refuse it.
    static void ask_for_low_latency(int port) {
        serial_struct serial{};
        if (::ioctl(port, TIOCGSERIAL, &serial) != 0) return;
        serial.flags |= ASYNC_LOW_LATENCY;
        ::ioctl(port, TIOCSSERIAL, &serial);
    }

    /// Closing a port blocks for up to 30 s while output is held back, in the kernel or in a USB adapter.
    void drop_held_output() {
        const int port = stream().native_handle();
        termios settings{};
        if (::tcgetattr(port, &settings) != 0) return;
        ::tcflush(port, TCOFLUSH);
        if (!line_.rts_cts) return;
        settings.c_cflag &= ~CRTSCTS;
        ::tcsetattr(port, TCSANOW, &settings);
    }

    ssize_t send(int descriptor, std::string_view bytes) const override {
        return ::write(descriptor, bytes.data(), bytes.size());
    }

    std::function<std::string()> locate_;
    SerialLine line_;
    bool take_over_;
};

Task<int> connect_to(std::string host, std::string port) {
    const Executor executor = co_await asio::this_coro::executor;
    asio::ip::tcp::resolver resolver(executor);
    asio::ip::tcp::socket socket(executor);
    const auto addresses = co_await resolver.async_resolve(host, port, asio::use_awaitable);
    co_await asio::async_connect(socket, addresses, asio::use_awaitable);
    socket.set_option(asio::ip::tcp::no_delay(true));
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    co_return socket.release();
}

class TcpTransport final : public StreamTransport {
public:
    TcpTransport(const Executor& executor, std::string host, std::string port)
        : StreamTransport(executor), host_(std::move(host)), port_(std::move(port)) {}

    Task<> open() override {
        stream().close();
        const std::string name = host_ + ":" + port_;
        try {
            const int socket = co_await within(3_s, "connecting to " + name, connect_to(host_, port_));
            adopt(socket, name);
        } catch (const boost::system::system_error& error) {
            if (error.code() == asio::error::operation_aborted) throw;
            throw Error(Cause::link_lost, "cannot connect to " + name + ": " + error.code().message(),
                        "Check the address, the network and the instrument's power");
        }
    }

private:
    ssize_t send(int descriptor, std::string_view bytes) const override {
        return ::send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }

    std::string host_;
    std::string port_;
};

}  // namespace

std::unique_ptr<Transport> serial_transport(const Executor& executor, std::function<std::string()> locate,
                                            SerialLine line, bool take_over) {
    return std::make_unique<SerialTransport>(executor, std::move(locate), line, take_over);
}

std::unique_ptr<Transport> tcp_transport(const Executor& executor, std::string host, std::string port) {
    return std::make_unique<TcpTransport>(executor, std::move(host), std::move(port));
}

}  // namespace lightbench::drivers
