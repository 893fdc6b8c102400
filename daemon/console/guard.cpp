#include "daemon/console/guard.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "common/error.hpp"

namespace lightbench::daemon::console {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string in_hexadecimal(const Digest& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace

std::string random_secret() {
    Digest bytes{};
    if (RAND_bytes(bytes.data(), bytes.size()) != 1)
        throw Error(Cause::internal, "OpenSSL gives no random numbers", "Check its configuration");
    return in_hexadecimal(bytes);
}

std::string fresh_host() { return random_secret().substr(0, 16) + ".lightbench.localhost"; }

bool proves(std::string_view proof, std::string_view challenge, std::string_view token) {
    Digest digest{};
    if (HMAC(EVP_sha256(), token.data(), static_cast<int>(token.size()),
             reinterpret_cast<const unsigned char*>(challenge.data()), challenge.size(), digest.data(),
             nullptr) == nullptr)
        return false;
    const std::string expected = in_hexadecimal(digest);
    return proof.size() == expected.size() && CRYPTO_memcmp(proof.data(), expected.data(), expected.size()) == 0;
}

bool names_loopback(std::string_view host) {
    const std::size_t colon = host.find_last_not_of("0123456789");
    if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
    return host == "127.0.0.1" || host == "localhost" || host == "[::1]" || host.ends_with(".lightbench.localhost");
}

}  // namespace lightbench::daemon::console
