#include "drivers/usb/channel.hpp"

#include <fmt/format.h>

#include "drivers/confined.hpp"

namespace lightbench::drivers::usb {
namespace {

/// A waiting read looks this often whether it should give way, as to a command that turns light off.
constexpr Duration slice = 20_ms;

Attached find(const Wanted& wanted) {
    auto devices = attached(wanted.root);
    std::erase_if(devices, [&](const Attached& each) {
        return !wanted.fits(each) ||
               (!wanted.which.empty() && wanted.which != each.serial && wanted.which != each.socket);
    });
    if (devices.empty()) {
        const std::string named = wanted.which.empty() ? "" : fmt::format(" {:?}", wanted.which);
        throw Error(Cause::link_lost, fmt::format("no {}{} is attached", wanted.kind, named),
                    "Check the cable and the instrument's power; 'lightbench discover' lists what is attached");
    }
    if (devices.size() > 1) {
        throw Error(Cause::bad_input,
                    fmt::format("there is a {} at both {} and {}", wanted.kind, devices[0].socket, devices[1].socket),
                    "Name one by the 'port' or 'serial' that 'lightbench discover' prints");
    }
    return devices[0];
}

/// What the loop shares with the blocking calls.
struct Mailbox {
    std::mutex mutex;
    std::string received;
    std::filesystem::path node;  ///< Empty unless the channel is open and sound.
    std::atomic<bool> woken = false;
    Hurry hurry = false;

    void reset(std::filesystem::path to) {
        const std::scoped_lock lock(mutex);
        received.clear();
        node = std::move(to);
    }
};

Error lost() { return {Cause::link_lost, "the USB link is lost", "Check the cable and the instrument's power"}; }

class UsbTransport final : public Transport {
public:
    explicit UsbTransport(Wanted wanted) : wanted_(std::move(wanted)) {}

    Task<> open() override {
        return channel_.run([wanted = wanted_, mailbox = mailbox_](auto& channel, const Abandoned&) {
            mailbox->reset({});
            channel.reset();
            const Attached device = find(wanted);
            channel = wanted.open(device, mailbox->hurry);
            mailbox->reset(device.node());
        });
    }

    Task<> write(std::string bytes) override {
        return use([bytes = std::move(bytes)](Channel& channel, Mailbox&, const Abandoned&) { channel.send(bytes); });
    }

    Task<std::string> read(Duration limit) override {
        if (limit > 0_s) co_await await_bytes(monotonic_now() + limit);
        co_return take_bytes();
    }

    void wake() override { mailbox_->woken = true; }
    void hurry(bool urgent) override { mailbox_->hurry = urgent; }

    Task<> clear() override {
        return use([](Channel& channel, Mailbox& mailbox, const Abandoned&) {
            channel.clear();
            const std::scoped_lock lock(mailbox.mutex);
            mailbox.received.clear();
        });
    }

private:
    Task<> use(std::function<void(Channel&, Mailbox&, const Abandoned&)> action) {
        return channel_.run([action = std::move(action), mailbox = mailbox_](auto& channel, const Abandoned& left) {
            if (!channel) throw lost();
            try {
                action(*channel, *mailbox, left);
            } catch (const WriteDropped&) {
                throw;
            } catch (const Error&) {
                mailbox->reset({});
                throw;
            }
        });
    }

    Task<> await_bytes(Duration deadline) {
        mailbox_->woken = false;
        return use([deadline](Channel& channel, Mailbox& mailbox, const Abandoned& abandoned) {
            for (std::string bytes;; bytes = channel.poll(std::min(slice, deadline - monotonic_now()))) {
                const std::scoped_lock lock(mailbox.mutex);
                mailbox.received += bytes;
                if (!mailbox.received.empty() || mailbox.woken || abandoned || monotonic_now() >= deadline) return;
            }
        });
    }

    std::string take_bytes() {
        const std::scoped_lock lock(mailbox_->mutex);
        // The node goes when the device does, and comes back under another number.
        if (std::error_code absent; !std::filesystem::exists(mailbox_->node, absent)) throw lost();
        return std::exchange(mailbox_->received, {});
    }

    Wanted wanted_;
    Confined<Channel> channel_;
    std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
};

}  // namespace

std::unique_ptr<Transport> transport_to(Wanted wanted) { return std::make_unique<UsbTransport>(std::move(wanted)); }

}  // namespace lightbench::drivers::usb
