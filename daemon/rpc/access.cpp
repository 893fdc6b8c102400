#include "daemon/rpc/access.hpp"

#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/crypto.h>

#include <atomic>
#include <charconv>

#include "common/text.hpp"
#include "daemon/rpc/call.hpp"

namespace lightbench::daemon {
namespace {

namespace fs = std::filesystem;
using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

constexpr std::size_t shortest_token = 16;
const std::string make_access = "Run 'lightbench access' for this data folder";

/// Empty unless the daemon listens on TCP.
fs::path access_folder;
std::atomic<bool> shared_with_group = false;

std::string read_secret(const fs::path& path) {
    if (!fs::exists(path)) throw Error(Cause::not_found, "there is no " + path.string(), make_access);
    if ((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none)
        throw Error(Cause::denied, "other users can open it", "Run 'chmod 600' on it", {path.string()});
    std::string secret(trimmed(File::read(path).bytes()));
    if (secret.size() < shortest_token)
        throw Error(Cause::bad_input, "it is too short to be a secret", make_access + ", with --replace",
                    {path.string()});
    return secret;
}

/// The file is read for each call, so that replacing or removing it shuts its holders out at once.
bool presents(const Metadata& metadata, const char* token_file) {
    const auto given = metadata.find("authorization");
    if (access_folder.empty() || given == metadata.end()) return false;
    try {
        const std::string expected = "Bearer " + read_secret(access_folder / token_file);
        return given->second.size() == expected.size() &&
               CRYPTO_memcmp(given->second.data(), expected.data(), expected.size()) == 0;
    } catch (const std::exception&) {
        return false;
    }
}

bool has_right(const Metadata& metadata, Right right) {
    return presents(metadata, "token") || (right == Right::watch && presents(metadata, "watch-token"));
}

/// Runs before a request is read, and also for reflection and health.
class Doorkeeper final : public grpc::AuthMetadataProcessor {
public:
    bool IsBlocking() const override { return false; }

    grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext*, OutputMetadata*, OutputMetadata*) override {
        if (has_right(metadata, Right::watch)) return grpc::Status::OK;
        return {grpc::UNAUTHENTICATED, "the token is missing or wrong. Give one that 'lightbench access' made."};
    }
};

}  // namespace

void check_network_access(const std::string& address, const fs::path& data) {
    const auto colon = address.rfind(':');
    std::uint16_t port = 0;
    const char* end = address.data() + address.size();
    if (colon == std::string::npos || colon == 0 || address.starts_with("unix") ||
        std::from_chars(address.data() + colon + 1, end, port).ptr != end || port == 0) {
        throw Error(Cause::bad_input, "'" + address + "' is not an address", "Write HOST:PORT, such as 0.0.0.0:7420");
    }
    read_secret(data / "access" / "token");
    read_secret(data / "access" / "key.pem");
}

std::shared_ptr<grpc::ServerCredentials> open_to_network(const fs::path& data) {
    access_folder = data / "access";
    grpc::SslServerCredentialsOptions options;
    options.pem_key_cert_pairs.push_back(
        {read_secret(access_folder / "key.pem"), std::string(File::read(access_folder / "certificate.pem").bytes())});
    auto credentials = grpc::SslServerCredentials(options);
    credentials->SetAuthMetadataProcessor(std::make_shared<Doorkeeper>());
    return credentials;
}

void share_with_group(const fs::path& socket) {
    shared_with_group = true;
    fs::permissions(socket, fs::perms::group_read | fs::perms::group_write, fs::perm_options::add);
}

bool is_shared_with_group() { return shared_with_group; }

void authorize(const grpc::ServerContextBase& context, Right right) {
    if (is_local(context) || has_right(context.client_metadata(), right)) return;
    throw Error(Cause::denied, "this token may only watch", "Use the one in the file 'token'");
}

}  // namespace lightbench::daemon
