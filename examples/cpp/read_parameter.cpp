// Prints a parameter's value. Usage: read_parameter DATA/lightbench.sock PARAMETER
#include <grpcpp/create_channel.h>

#include <iostream>

#include "lightbench/v1/bench.grpc.pb.h"

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "Usage: read_parameter DATA/lightbench.sock PARAMETER\n";
        return 2;
    }
    const auto channel = grpc::CreateChannel(std::string("unix:") + argv[1], grpc::InsecureChannelCredentials());
    lightbench::v1::Bench::Stub bench(channel);

    lightbench::v1::GetRequest request;
    request.set_parameter(argv[2]);
    grpc::ClientContext context;
    lightbench::v1::Value value;
    if (const grpc::Status status = bench.Get(&context, request, &value); !status.ok()) {
        std::cerr << status.error_message() << '\n';
        return 1;
    }
    if (value.has_number()) {
        std::cout << value.number() << ' ' << value.unit() << '\n';
    } else {
        std::cout << value.text() << '\n';
    }
}
