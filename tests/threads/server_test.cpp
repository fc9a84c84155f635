// The threaded parts, in a program small enough for CI to build with ThreadSanitizer.
#include "train/parallel/server/server.h"

#include <cmath>
#include <future>
#include <numeric>

#include <gtest/gtest.h>

#include "backends/backends.h"
#include "train/parallel/server/client.h"

namespace passl::test {
namespace {

/// The model has one parameter that is divided among the servers, and one that is too small for
/// that. Neither needs padding.
constexpr size_t kElements = 1024 + 32;
using Weights = std::vector<double>;

class Server : public testing::Test {
 protected:
  void start(int servers, int clients, bool is_asynchronous, int64_t max_staleness = 1000) {
    plan = {.parameters = {{"large", 1024}, {"small", 32}},
            .dtype = DType::f64,
            .rate = [](int64_t /*step*/) { return 1; },
            .servers = servers,
            .clients = clients,
            .is_asynchronous = is_asynchronous,
            .max_staleness = max_staleness};
    launch();
  }

  void launch() {
    std::vector<int> all(plan.servers);
    std::iota(all.begin(), all.end(), 0);
    server = std::make_unique<ParameterServer>(plan, all, *backend, *message_queue);
    server->start();
    Weights start(kElements);
    std::iota(start.begin(), start.end(), 0);
    client(plan.owner()).assign(std::array{std::as_writable_bytes(std::span(start))}, 0);
  }

  ParameterClient client(int number) const { return {plan, number, *message_queue}; }

  /// Returns how far each weight has fallen, which must be the same for all.
  static double pull(ParameterClient& own) {
    Weights weights(kElements);
    own.pull(std::array{std::as_writable_bytes(std::span(weights))});
    for (size_t i = 0; i < kElements; ++i) EXPECT_EQ(weights[i] - weights[0], i);
    return -weights[0];
  }

  static ServerResponse push(ParameterClient& own, double value) {
    const Weights gradient(kElements, value);
    return own.push(std::as_bytes(std::span(gradient)), {});
  }

  template <class Action>
  void on_each_client(const Action& action) {
    std::vector<std::jthread> threads;
    threads.reserve(plan.clients);
    for (int number = 0; number < plan.clients; ++number)
      threads.emplace_back(action, client(number));
  }

  ServerPlan plan;
  std::unique_ptr<MessageQueue> message_queue = make_local_message_queue();
  std::unique_ptr<Backend> backend = make_reference_backend();
  std::unique_ptr<ParameterServer> server;
};

TEST_F(Server, SynchronousClientsAllSeeOneStepOnTheSumOfTheirGradients) {
  start(3, 4, /*is_asynchronous=*/false);
  on_each_client([](ParameterClient own) {
    for (int step = 1; step <= 20; ++step) {
      EXPECT_EQ(push(own, own.number()).clock, step);
      EXPECT_EQ(pull(own), 6 * step);
    }
  });
}

TEST_F(Server, AsynchronousClientsLoseNoGradientAndNeverSeeHalfAnUpdate) {
  start(3, 4, /*is_asynchronous=*/true);
  on_each_client([](ParameterClient own) {
    for (int step = 0; step < 20; ++step) {
      pull(own);
      EXPECT_TRUE(push(own, 1).was_applied);
    }
  });
  ParameterClient any = client(0);
  EXPECT_EQ(pull(any), 80);
}

TEST_F(Server, DropsAGradientBeyondItsStalenessAndSaysSo) {
  start(2, 2, /*is_asynchronous=*/true, 2);
  ParameterClient fast = client(0);
  ParameterClient slow = client(1);
  for (const int ahead : {2, 3}) {
    pull(slow);
    for (int i = 0; i < ahead; ++i) {
      pull(fast);
      EXPECT_EQ(push(fast, 1).updates.at(0).staleness, 0);
    }
    const ServerResponse late = push(slow, 100);
    EXPECT_EQ(late.was_applied, ahead == 2);
    EXPECT_EQ(late.dropped, ahead - 2);
  }
  EXPECT_EQ(pull(fast), 105);
}

// On x^2 / 2, with gradients one step late, momentum of 0.9 is stable only below a rate of 0.1.
TEST_F(Server, DampingSettlesWhatLateGradientsWouldSetSwinging) {
  const auto error_at_end = [&](bool damps) {
    server.reset();
    message_queue = make_local_message_queue();
    plan = {.parameters = {{"large", 1024}, {"small", 32}},
            .dtype = DType::f64,
            .optimizer = {.momentum = 0.9},
            .rate = [](int64_t /*step*/) { return 0.3; },
            .servers = 2,
            .clients = 2,
            .is_asynchronous = true};
    if (damps) plan.damp_staleness();
    launch();
    std::array clients{client(0), client(1)};
    std::array weights{Weights(kElements), Weights(kElements)};
    for (size_t turn = 0; turn < 400; ++turn) {
      const auto own = std::as_writable_bytes(std::span(weights[turn % 2]));
      if (turn < 2) {
        clients[turn].pull(std::array{own});
        continue;
      }
      const AppliedUpdate update = clients[turn % 2].push(own, std::array{own}).updates.at(0);
      EXPECT_EQ(update.rate, damps && turn > 2 ? 0.15 : 0.3);
    }
    return std::abs(weights[0][1]);
  };
  EXPECT_GT(error_at_end(false), 1);
  EXPECT_LT(error_at_end(true), 1e-6);
}

TEST_F(Server, AGradientThatIsNotFiniteMovesOnlyTheClock) {
  start(2, 1, /*is_asynchronous=*/false);
  ParameterClient only = client(0);
  Weights gradient(kElements, 1);
  gradient[1000] = NAN;  // in the second server's chunk
  const AppliedUpdate update = only.push(std::as_bytes(std::span(gradient)), {}).updates.at(0);
  EXPECT_FALSE(update.committed);
  EXPECT_EQ(update.step, 1);
  EXPECT_EQ(pull(only), 0);
}

TEST_F(Server, StopWakesEveryWaiter) {
  start(2, 3, /*is_asynchronous=*/false);
  std::vector<std::future<bool>> waiters;
  for (int number = 0; number < 2; ++number) {  // the third client never pushes
    waiters.push_back(std::async(std::launch::async, [this] { return server->wait(); }));
    waiters.push_back(std::async(std::launch::async, [own = client(number)]() mutable {
      EXPECT_THROW(push(own, 1), MessageQueueClosed);
      return true;
    }));
  }
  EXPECT_FALSE(server->wait(0.05));
  for (auto& waiter : waiters)
    EXPECT_EQ(waiter.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  server->stop();
  for (auto& waiter : waiters) EXPECT_TRUE(waiter.get());
  ParameterClient late = client(2);
  EXPECT_THROW(pull(late), MessageQueueClosed);
}

TEST(ServerPlan, TellsBiasesAndNormsOfAForeignModelByTheirNames) {
  const std::vector<std::string> names{"w", "fc.bias", "bn.weight", "bn.bias", "bn.running_mean"};
  std::vector<VariableKind> kinds;
  for (const ServerPlan::Parameter& parameter : parameters_from_names(names, {1, 1, 1, 1, 1}))
    kinds.push_back(parameter.kind);
  EXPECT_EQ(kinds, (std::vector{VariableKind::other, VariableKind::bias, VariableKind::norm_scale,
                                VariableKind::norm_shift, VariableKind::norm_scale}));
}

TEST(ServerPlan, DealsOutEveryByteOnceEvenlyAndInWholeRows) {
  const ServerPlan plan{
      .parameters = {{"a", 70'001}, {"b", 3}, {"rows", 7 * 500, 500}, {"c", 100}, {"d", 100}},
      .servers = 3};
  std::vector<int> holders(plan.model_bytes());
  for (int server = 0; server < 3; ++server) {
    const std::vector<ServerPlan::Chunk> chunks = plan.chunks_of(server);
    for (const ServerPlan::Chunk& chunk : chunks) {
      for (size_t i = 0; i < chunk.bytes; ++i) ++holders.at(chunk.model_offset + i);
    }
    EXPECT_EQ(chunks[2].bytes % 2000, 0);
    EXPECT_NEAR(chunks.back().shard_offset, plan.model_bytes() / 3.0, 2500);
  }
  EXPECT_EQ(std::ranges::count(holders, 1), 4 * (70'001 + 3 + 3500 + 200));
}

}  // namespace
}  // namespace passl::test
