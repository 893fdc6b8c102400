#pragma once

#include <string>
#include <string_view>

// What keeps other users, and other sites in the same browser, from the console.
namespace lightbench::daemon::console {

/// While no daemon runs, another user may take the port and serve a page of their own. That page can read all that a
/// tab has stored, and leave a service worker or a cached script for later visits. So each daemon has its own token,
/// and an origin of its own that no earlier page can have guessed.
struct Secrets {
    /// Of the link, and of a tab's storage.
    std::string token;
    /// Lets an open page follow to the next daemon. The page keeps it in memory alone, so a reload loses it.
    std::string restart_key;
    /// The name in the link, and the only one under which a page stores the token.
    std::string host;
};

/// A random name under `localhost`, which browsers take for loopback without asking a name server.
std::string fresh_host();

/// 256 random bits, in hexadecimal.
std::string random_secret();

/// Whether `proof` is the HMAC-SHA256 of `challenge` under `token`, in hexadecimal. A page never sends the token
/// itself, since another program may have taken the port while the daemon was away.
bool proves(std::string_view proof, std::string_view challenge, std::string_view token);

/// Whether a Host header names loopback. Any other name may be a site's own, made to resolve to this machine. Any port
/// will do, so that a tunnel can have another.
bool names_loopback(std::string_view host);

/// Scripts come from the console alone, and nothing can be sent anywhere else. Reports have styles of their own.
inline constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; frame-src blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

}  // namespace lightbench::daemon::console
