// opscope-grpc HOST:PORT METHOD TIMEOUT_MS makes one unary gRPC call. The request is standard
// input and the reply standard output. The exit status is gRPC's status code, whose message goes to
// standard error, or else one of <sysexits.h>. It is a program of its own because gRPC's libraries
// are slow to load.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <sysexits.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

std::string read_request() {
  std::string request;
  for (int byte = 0; (byte = std::getchar()) != EOF;) request += static_cast<char>(byte);
  return request;
}

std::shared_ptr<grpc::Channel> connect_to(const std::string& target) {
  // The system's resolver asks for addresses only; gRPC's own also asks DNS for service records.
  ::setenv("GRPC_DNS_RESOLVER", "native", 0);
  ::setenv("GRPC_VERBOSITY", "NONE", 0);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A job's hosts are not behind the proxy that http_proxy names for the web.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, std::getenv("grpc_proxy") != nullptr ? 1 : 0);
  return grpc::CreateCustomChannel("dns:///" + target, grpc::InsecureChannelCredentials(),
                                   arguments);
}

grpc::Status call(const std::string& target, const std::string& method,
                  std::chrono::milliseconds timeout, grpc::ByteBuffer& reply) {
  grpc::GenericStub stub(connect_to(target));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  const grpc::Slice request(read_request());
  grpc::CompletionQueue queue;
  const auto reader = stub.PrepareUnaryCall(&context, method, {&request, 1}, &queue);
  grpc::Status status;
  reader->StartCall();
  reader->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  queue.Shutdown();
  while (queue.Next(&tag, &ok)) {
  }
  return status;
}

bool write_reply(const grpc::ByteBuffer& reply) {
  std::vector<grpc::Slice> slices;
  if (reply.Length() > 0 && !reply.Dump(&slices).ok()) return false;
  for (const grpc::Slice& slice : slices) {
    if (std::fwrite(slice.begin(), 1, slice.size(), stdout) != slice.size()) return false;
  }
  return std::fflush(stdout) == 0;
}

int report(int status, const std::string& message) {
  static_cast<void>(std::fputs(message.c_str(), stderr));
  return status;
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return report(EX_USAGE, "This program is a part of `opscope capture`.\n");
  const std::chrono::milliseconds timeout(std::strtoll(words[3], nullptr, 10));
  grpc::ByteBuffer reply;
  const grpc::Status status = call(words[1], words[2], timeout, reply);
  if (!status.ok()) return report(status.error_code(), status.error_message());
  return write_reply(reply) ? 0 : EX_IOERR;
}
