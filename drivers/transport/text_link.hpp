#pragma once

#include "drivers/text_codec.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::drivers {

/// An instrument that speaks text: on its own port, or behind a Prologix adapter where the entry has `gpib: ADDRESS`.
class TextLink {
public:
    /// `ending` follows each command. The protocol's fence has it already.
    TextLink(const DeviceEntry& entry, Context& context, Protocol protocol, std::string ending,
             const std::string& bus = "usb");

    Task<> connect() const;

    /// `lines` is one command, or several with a line feed between them. `manner` gives the rest of the request.
    Task<> command(std::string lines, Request manner = {}) const;

    /// Waits for a message that `parse` understands. Only the last of `lines` may have a reply.
    template <class T>
    Task<T> query(std::string lines, std::optional<T> (*parse)(std::string_view), Request manner = {}) const {
        const Understands understands = [parse](std::string_view message) { return parse(message).has_value(); };
        const std::string reply = co_await query_text(std::move(lines), understands, std::move(manner));
        co_return *parse(reply);
    }
    using Understands = std::function<bool(std::string_view message)>;
    Task<std::string> query_text(std::string lines, Understands understands, Request manner = {}) const;

    const std::string& port() const { return link_->port(); }
    bool on_gpib() const { return address_.has_value(); }

private:
    void fill(Request& request, const std::string& lines) const;

    std::optional<int> address_;
    std::string ending_;
    std::shared_ptr<Link> link_;
    /// A GPIB instrument keeps a reply that was not read, and gives it for the next query.
    std::shared_ptr<bool> may_owe_reply_ = std::make_shared<bool>(true);
};

/// An adapter's own identity query, which changes none of its settings.
Protocol prologix_identity();

}  // namespace lightbench::drivers
