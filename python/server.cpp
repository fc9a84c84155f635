// Binds the parameter server behind `passl.ParameterServer`, with all its shards and clients in
// this process.

#include "train/parallel/server/server.h"

#include <atomic>
#include <deque>

#include "core/support/error.h"
#include "jobs/launch/device.h"
#include "python/bindings.h"
#include "recipe/yaml.h"
#include "train/parallel/server/client.h"

namespace passl::python {
namespace {

/// All parameters, or their gradients, in one array at the offsets that ServerPlan gives them.
using FlatArray = nb::ndarray<nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Optimizer optimizer_from(const std::string& yaml) {
  const Setting given = parse_yaml(yaml, "the server's optimizer", /*numbered=*/false);
  Resolution resolution;
  Optimizer optimizer = read_optimizer(Options(given, resolution), 256);
  reject_unknown_keys(given, resolution.settings);
  return optimizer;
}

class LocalServer {
 public:
  LocalServer(const std::vector<std::string>& names, const std::vector<int64_t>& sizes,
              bool is_double, const std::string& optimizer, int shards, int clients,
              bool is_asynchronous, int64_t max_staleness) {
    ServerPlan plan{.parameters = parameters_from_names(names, sizes),
                    .dtype = is_double ? DType::f64 : DType::f32,
                    .optimizer = optimizer_from(optimizer),
                    .servers = shards,
                    .clients = clients,
                    .is_asynchronous = is_asynchronous,
                    .max_staleness = max_staleness};
    plan.rate = [rate = plan.optimizer.rate](int64_t /*step*/) { return rate; };
    std::vector<int> all(shards);
    for (int shard = 0; shard < shards; ++shard) all[shard] = shard;
    backend_ = make_server_backend(plan.dtype);
    server_ = std::make_unique<ParameterServer>(plan, all, *backend_, *message_queue_);
    for (int client = 0; client <= plan.owner(); ++client)
      clients_.emplace_back(ParameterClient(plan, client, *message_queue_));
  }

  void start(const FlatArray& weights) {
    server_->start();
    use(server_->plan().owner(), [&](ParameterClient& owner) {
      owner.assign(std::array{span_of(weights)}, 0);
      return ServerResponse{};
    });
  }

  bool wait(double seconds) {
    const WithoutGil released;
    return server_->wait(seconds);
  }

  void stop() { server_->stop(); }

  int64_t pull(int number, const FlatArray& weights) {
    return use(number,
               [&](ParameterClient& client) { return client.pull(std::array{span_of(weights)}); })
        .clock;
  }

  nb::tuple push(int number, const FlatArray& gradient) {
    const auto response =
        use(number, [&](ParameterClient& client) { return client.push(span_of(gradient), {}); });
    if (!response.was_applied) return nb::make_tuple(response.clock, false, nb::none(), nb::none());
    const AppliedUpdate& own = response.updates.back();
    return nb::make_tuple(response.clock, own.committed, own.staleness, own.gradient_norm);
  }

 private:
  /// A client, which only one thread may use at a time.
  struct GuardedClient {
    explicit GuardedClient(ParameterClient given) : client(std::move(given)) {}

    ParameterClient client;
    std::atomic<bool> is_busy = false;  // It stays set if a call is interrupted midway.
  };

  std::span<std::byte> span_of(const FlatArray& flat) const {
    require(flat.nbytes() == server_->plan().model_bytes(), "the array is not the model's size");
    return {static_cast<std::byte*>(flat.data()), flat.nbytes()};
  }

  /// Calls `action` on a client without the GIL.
  template <class Action>
  ServerResponse use(int number, const Action& action) {
    GuardedClient& guarded = clients_.at(number);
    const WithoutGil released;
    if (server_->wait(0)) throw MessageQueueClosed();
    if (guarded.is_busy.exchange(true))
      fail("client {} is in use by another thread, or a call of its was interrupted", number);
    ServerResponse response = action(guarded.client);
    guarded.is_busy = false;
    return response;
  }

  std::unique_ptr<MessageQueue> message_queue_ = make_local_message_queue();
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<ParameterServer> server_;
  std::deque<GuardedClient> clients_;
};

}  // namespace

void bind_server(nb::module_& module) {
  module.attr("ALIGNMENT") = kAlignment;
  nb::class_<LocalServer>(module, "Server")
      .def(nb::init<const std::vector<std::string>&, const std::vector<int64_t>&, bool,
                    const std::string&, int, int, bool, int64_t>())
      .def("start", &LocalServer::start)
      .def("wait", &LocalServer::wait)
      .def("stop", &LocalServer::stop)
      .def("pull", &LocalServer::pull)
      .def("push", &LocalServer::push);
}

}  // namespace passl::python
