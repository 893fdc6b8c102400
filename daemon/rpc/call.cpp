#include "daemon/rpc/call.hpp"

#include "daemon/rpc/access.hpp"
#include "daemon/rpc/messages.hpp"

namespace lightbench::daemon {
namespace {

/// gRPC carries a status in headers, where it triples what is not ASCII and allows 8 KiB.
constexpr std::size_t longest_message = 2000;

grpc::StatusCode code_of(Cause cause) {
    switch (cause) {
        case Cause::bad_input:
            return grpc::INVALID_ARGUMENT;
        case Cause::out_of_range:
            return grpc::OUT_OF_RANGE;
        case Cause::too_large:
            return grpc::RESOURCE_EXHAUSTED;
        case Cause::not_found:
            return grpc::NOT_FOUND;
        case Cause::calibration:
        case Cause::busy:
            return grpc::FAILED_PRECONDITION;
        case Cause::denied:
            return grpc::PERMISSION_DENIED;
        case Cause::timeout:
        case Cause::link_lost:
        case Cause::instrument:
        case Cause::cancelled:
            return grpc::ABORTED;
        default:
            return grpc::INTERNAL;
    }
}

}  // namespace

grpc::Status to_status(grpc::ServerContextBase& context, const std::exception_ptr& failure) {
    const Error error = to_error(failure);
    context.AddTrailingMetadata("lightbench-cause", std::string(name_of(error.cause())));
    try {
        std::rethrow_exception(failure);
    } catch (const FileNotSupplied& missing) {
        context.AddTrailingMetadata("lightbench-missing-file-bin", missing.path());
    } catch (...) {  // NOLINT(bugprone-empty-catch): no other failure has more to tell.
    }
    return {code_of(error.cause()), as_utf8(std::string_view(error.what()).substr(0, longest_message))};
}

bool is_local(const grpc::ServerContextBase& context) { return context.peer().starts_with("unix:"); }

bool is_relayed(const grpc::ServerContextBase& context) {
    return context.client_metadata().contains("lightbench-relayed");
}

void require_local(const grpc::ServerContextBase& context) {
    if (!is_local(context))
        throw Error(Cause::denied, "this is not offered over the network", "Do it on the daemon's machine");
}

std::filesystem::path local_path(const grpc::ServerContextBase& context, const std::filesystem::path& path) {
    require_local(context);
    if (is_shared_with_group()) {
        throw Error(Cause::denied, "this daemon is shared with a group, so it opens no path that a caller names",
                    "Use a data folder of your own, with --data");
    }
    if (!path.is_absolute()) throw Error(Cause::bad_input, "the path is not absolute", "Give the whole path");
    return path.has_filename() ? path : path.parent_path();
}

std::string client_of(const grpc::ServerContextBase& context) {
    const auto found = context.client_metadata().find("lightbench-client");
    if (found == context.client_metadata().end() || found->second.empty()) return "a client with no name";
    return std::string(found->second.data(), found->second.size()).substr(0, 200);
}

File open_source(const grpc::ServerContextBase& context, const v1::Source& source) {
    FileSet::Contents supplied(source.files().begin(), source.files().end());
    // A plan from a browser has no folder here, and a file of the same name would be the wrong one.
    const bool shares_disk = is_local(context) && !is_relayed(context) && !is_shared_with_group();
    return FileSet(std::move(supplied), shares_disk ? FileSet::Others::on_disk : FileSet::Others::missing)
        .open(source.path());
}

}  // namespace lightbench::daemon
