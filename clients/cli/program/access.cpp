// Makes the tokens and the certificate for `lightbenchd --listen`.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "clients/cli/program/command.hpp"
#include "common/files.hpp"
#include "common/overwrite.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

constexpr long day = 24L * 3600;
constexpr long validity = 3650 * day;

struct Arguments {
    std::vector<std::string> hosts;
    bool replace = false;
};

void require(bool succeeded) {
    if (!succeeded) throw Error(Cause::internal, "OpenSSL could not make the keys", "Check its configuration");
}

template <class T, class Free>
std::shared_ptr<T> owned(T* made, Free free) {
    require(made != nullptr);
    return {made, free};
}

template <std::size_t bytes>
std::array<unsigned char, bytes> random_bytes() {
    std::array<unsigned char, bytes> random{};
    require(RAND_bytes(random.data(), bytes) == 1);
    return random;
}

std::string new_token() { return fmt::format("{:02x}\n", fmt::join(random_bytes<32>(), "")); }

std::string alternative_name(const std::string& host) {
    in6_addr address{};
    if (::inet_pton(AF_INET, host.c_str(), &address) == 1 || ::inet_pton(AF_INET6, host.c_str(), &address) == 1)
        return "IP:" + host;
    const auto fits = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("-._", letter) != nullptr;
    };
    if (!host.empty() && std::ranges::all_of(host, fits)) return "DNS:" + host;
    throw Error(Cause::bad_input, "'" + host + "' is not a host's name or address", "Give it with no port");
}

std::string as_pem(const std::function<int(BIO*)>& write) {
    const auto memory = owned(BIO_new(BIO_s_mem()), BIO_free);
    require(write(memory.get()) == 1);
    char* text = nullptr;
    const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &text));
    return {text, size};
}

/// Signed by its own key. Clients are given it, and trust no other.
std::string certificate_for(EVP_PKEY* key, const std::vector<std::string>& hosts) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), alternative_name);
    const auto made = owned(X509_new(), X509_free);
    X509* certificate = made.get();
    X509_NAME* subject = X509_get_subject_name(certificate);
    const auto* common_name = reinterpret_cast<const unsigned char*>("Lightbench");
    const std::string listed = fmt::format("{}", fmt::join(names, ","));
    const auto extension =
        owned(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, listed.c_str()), X509_EXTENSION_free);
    // It starts a day early, for clients whose clocks are behind.
    require(X509_set_version(certificate, X509_VERSION_3) == 1 &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate),
                                    std::bit_cast<std::uint64_t>(random_bytes<8>())) == 1 &&
            X509_gmtime_adj(X509_getm_notBefore(certificate), -day) != nullptr &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), validity) != nullptr &&
            X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
            X509_set_issuer_name(certificate, subject) == 1 && X509_set_pubkey(certificate, key) == 1 &&
            X509_add_ext(certificate, extension.get(), -1) == 1 && X509_sign(certificate, key, EVP_sha256()) > 0);
    return as_pem([&](BIO* memory) { return PEM_write_bio_X509(memory, certificate); });
}

void make_access(const Options& options, const Arguments& arguments) {
    const fs::path folder = fs::absolute(options.data / "access");
    if (fs::exists(folder / "token") && !arguments.replace) {
        throw Error(Cause::bad_input, folder.string() + " has tokens already",
                    "Add --replace to make new ones, which shuts out whoever has the old");
    }
    std::array<char, 256> own_name{};
    ::gethostname(own_name.data(), own_name.size() - 1);
    std::vector<std::string> hosts = arguments.hosts;
    hosts.insert(hosts.end(), {own_name.data(), "localhost", "127.0.0.1", "::1"});
    const auto key = owned(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::string certificate = certificate_for(key.get(), hosts);

    fs::create_directories(options.data);
    ::umask(077);
    fs::create_directory(folder);
    write_own_file(folder / "key.pem", as_pem([&](BIO* memory) {
                       return PEM_write_bio_PrivateKey(memory, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                   }));
    write_own_file(folder / "certificate.pem", certificate);
    write_own_file(folder / "watch-token", new_token());
    write_own_file(folder / "token", new_token());
    fmt::print(
        "{0}/token            lets its holder command the bench\n"
        "{0}/watch-token      lets its holder only read and watch\n"
        "{0}/certificate.pem  for clients, who may reach this machine as {1}\n"
        "Start, or restart, lightbenchd with --listen HOST:PORT.\n",
        folder.string(), fmt::join(hosts, ", "));
}

}  // namespace

void add_access(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    root.add("access", "Make the tokens and the certificate for use over the network")
        .optional("--host", given->hosts, "Further names or addresses by which clients reach this machine")
        .flag("--replace", given->replace, "Replace those that there are")
        .does([&options, given] { make_access(options, *given); });
}

}  // namespace lightbench::cli
