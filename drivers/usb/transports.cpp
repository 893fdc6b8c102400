#include "drivers/usb/transports.hpp"

#include <algorithm>
#include <thread>

#include "common/text.hpp"
#include "drivers/text_codec.hpp"
#include "drivers/usb/channel.hpp"
#include "drivers/usb/usbtmc_codec.hpp"

namespace lightbench::drivers::usb {
namespace {

class Hid final : public Channel {
public:
    Hid(const Attached& device, const Hurry&) : usb_(device, hid_class) {
        // An earlier program may have left a reply unread.
        for (int report = 0; report < 16 && !usb_.read(report_size, 5_ms).empty();) ++report;
    }
    void send(const std::string& bytes) override { usb_.write(bytes); }
    std::string poll(Duration limit) override { return usb_.read(report_size, limit); }

private:
    static constexpr int report_size = 64;
    Connection usb_;
};

class Usbtmc final : public Channel {
public:
    Usbtmc(const Attached& device, const Hurry& hurry) : usb_(device, usbtmc_class), hurry_(hurry) {
        constexpr int offers_remote_enable = 2;
        if ((usb_.ask(interface, get_capabilities, 0, 24)[14] & offers_remote_enable) != 0)
            usb_.ask(interface, remote_enable, 1, 1);
    }

    void send(const std::string& bytes) override {
        withdraw_request();
        for (std::string_view rest = bytes; !rest.empty();) {
            const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
            write(usbtmc::message(next_tag(), rest.substr(0, length)));
            rest.remove_prefix(length);
        }
    }

    std::string poll(Duration limit) override {
        if (!requested_) write(usbtmc::reply_request(next_tag(), longest_piece));
        requested_ = true;
        transfer_ += usb_.read(buffer_size, limit);
        usbtmc::Reply reply = usbtmc::parse_reply(transfer_, tag_, longest_piece);
        if (reply.state != usbtmc::Reply::State::partial) transfer_.clear();
        requested_ = reply.state != usbtmc::Reply::State::whole;
        if (reply.ends_message && !reply.text.ends_with('\n')) reply.text += '\n';
        return reply.text;
    }

    void clear() override {
        withdraw_request();
        if (usb_.ask(interface, start_clear, 0, 1)[0] != success) return;
        wait_until_done(interface, check_clear, 2);
        // Only now: it resets the host's data toggle, which a device that has not halted may fail to follow.
        usb_.clear_output_halt();
    }

private:
    using enum Connection::Recipient;
    enum { start_abort = 3, check_abort, start_clear, check_clear, get_capabilities, remote_enable = 160 };
    enum { success = 1, pending = 2 };
    static constexpr int longest_piece = 1000;
    /// Whole packets at any speed, and more than a piece, so that a short packet always ends the transfer.
    static constexpr int buffer_size = 2048;

    std::uint8_t next_tag() { return tag_ = tag_ % 255 + 1; }

    /// An instrument that is busy or hung takes no more until it is cleared.
    void write(std::string transfer) {
        if (usb_.try_write(std::move(transfer), hurry_)) return;
        clear();
        throw WriteDropped();
    }

    /// A request that was not answered would take the next query's reply.
    void withdraw_request() {
        if (!std::exchange(requested_, false)) return;
        transfer_.clear();
        const bool aborting = usb_.ask(in_endpoint, start_abort, tag_, 2)[0] == success;
        // Either the short packet that ends it, or a reply that was already on its way.
        usb_.read(buffer_size, aborting ? 100_ms : 5_ms);
        if (aborting) wait_until_done(in_endpoint, check_abort, 8);
    }

    void wait_until_done(Connection::Recipient recipient, int request, int size) const {
        constexpr int has_bytes_to_drain = 1;
        for (const Duration deadline = monotonic_now() + 5_s; monotonic_now() < deadline;) {
            const std::string status = usb_.ask(recipient, request, 0, size);
            if (status[0] != pending) return;
            if ((status[1] & has_bytes_to_drain) != 0) usb_.read(buffer_size, 100_ms);
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        throw Error(Cause::timeout, "the instrument does not finish clearing its USB link", "Switch it off and on");
    }

    Connection usb_;
    const Hurry& hurry_;
    std::uint8_t tag_ = 0;
    bool requested_ = false;
    std::string transfer_;
};

template <class Kind>
std::unique_ptr<Channel> open_as(const Attached& device, const Hurry& hurry) {
    return std::make_unique<Kind>(device, hurry);
}

}  // namespace

std::unique_ptr<Transport> usbtmc_transport(std::filesystem::path root, std::string which) {
    const auto fits = [](const Attached& each) { return each.has(usbtmc_class); };
    return transport_to({std::move(root), "USBTMC instrument", fits, std::move(which), open_as<Usbtmc>});
}

std::unique_ptr<Transport> hid_transport(std::filesystem::path root, const std::string& address) {
    const std::vector<std::string> parts = fields(address, ':');
    const auto is_number = [](const std::string& digits) { return digits.size() == 4 && hexadecimal(digits); };
    if (parts.size() < 2 || parts.size() > 3 || !is_number(parts[0]) || !is_number(parts[1])) {
        throw Error(Cause::bad_input, "the port needs a vendor and a product number",
                    "Write it as hid:0451:c900, or with a USB socket as hid:0451:c900:1-2.4");
    }
    const std::string id = lowered(parts[0] + ":" + parts[1]);
    const auto fits = [id](const Attached& each) { return each.id == id; };
    return transport_to({std::move(root), "USB device " + id, fits, parts.size() > 2 ? parts[2] : "", open_as<Hid>});
}

}  // namespace lightbench::drivers::usb
