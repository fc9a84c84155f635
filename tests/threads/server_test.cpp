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

/// One parameter that servers share and one that they do not, which fill whole units of alignment.
constexpr size_t kElements = 1024 + 32;
using Weights = std::vector<double>;

class Server : public testing::Test {
 protected:
  void start(int servers, int clients, bool is_asynchronous, int64_t max_staleness = 1000) {
    plan = {{{"large", 1024}, {"small", 32}},
            DType::f64,
            {},
            [](int64_t /*step*/) { return 1; },
            servers,
            clients,
            is_asynchronous,
            max_staleness};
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

  /// How far each weight has fallen, which must be the same for all.
  static double pull(ParameterClient& own) {
    Weights weights(kElements);
    own.pull(std::array{std::as_writable_bytes(std::span(weights))});
    for (size_t i = 0; i < kElements; ++i) EXPECT_EQ(weights[i] - weights[0], i);
    return -weights[0];
  }

  static ParameterClient::Receipt push(ParameterClient& own, double value) {
    const Weights gradient(kElements, value);
    return own.push(std::as_bytes(std::span(gradient)), {});
  }

  template <class Work>
  void on_each_client(const Work& work) {
    std::vector<std::jthread> threads;
    threads.reserve(plan.clients);
    for (int number = 0; number < plan.clients; ++number)
      threads.emplace_back(work, client(number));
  }

  ServerPlan plan;
  std::unique_ptr<MessageQueue> message_queue = make_local_message_queue();
  std::unique_ptr<Backend> backend = make_reference_backend();
  std::unique_ptr<ParameterServer> server;
};

TEST_F(Server, SynchronousClientsAllSeeOneStepOnTheSumOfTheirGradients) {
  start(3, 4, false);
  on_each_client([](ParameterClient own) {
    for (int step = 1; step <= 20; ++step) {
      EXPECT_EQ(push(own, own.number()).clock, step);
      EXPECT_EQ(pull(own), 6 * step);
    }
  });
}

TEST_F(Server, AsynchronousClientsLoseNoGradientAndNeverSeeHalfAnUpdate) {
  start(3, 4, true);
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
  start(2, 2, true, 2);
  ParameterClient fast = client(0);
  ParameterClient slow = client(1);
  for (const int ahead : {2, 3}) {
    pull(slow);
    for (int i = 0; i < ahead; ++i) {
      pull(fast);
      EXPECT_EQ(push(fast, 1).updates.at(0).staleness, 0);
    }
    const ParameterClient::Receipt late = push(slow, 100);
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
    plan = {{{"large", 1024}, {"small", 32}},
            DType::f64,
            {.momentum = 0.9},
            [](int64_t /*step*/) { return 0.3; },
            2,
            2,
            true};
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
      const Applied update = clients[turn % 2].push(own, std::array{own}).updates.at(0);
      EXPECT_EQ(update.rate, damps && turn > 2 ? 0.15 : 0.3);
    }
    return std::abs(weights[0][1]);
  };
  EXPECT_GT(error_at_end(false), 1);
  EXPECT_LT(error_at_end(true), 1e-6);
}

TEST_F(Server, AGradientThatIsNotFiniteMovesOnlyTheClock) {
  start(2, 1, false);
  ParameterClient only = client(0);
  Weights gradient(kElements, 1);
  gradient[1000] = NAN;  // in the second server's block
  const Applied update = only.push(std::as_bytes(std::span(gradient)), {}).updates.at(0);
  EXPECT_FALSE(update.committed);
  EXPECT_EQ(update.step, 1);
  EXPECT_EQ(pull(only), 0);
}

TEST_F(Server, StopWakesEveryWaiter) {
  start(2, 3, false);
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

TEST(ServerPlan, DealsOutEveryByteOnceEvenlyAndInWholeRows) {
  const ServerPlan plan{
      .parameters = {{"a", 70'001}, {"b", 3}, {"rows", 7 * 500, 500}, {"c", 100}, {"d", 100}},
      .servers = 3};
  std::vector<int> holders(plan.model_bytes());
  for (int server = 0; server < 3; ++server) {
    const std::vector<ServerPlan::Block> blocks = plan.blocks_of(server);
    for (const ServerPlan::Block& block : blocks) {
      for (size_t i = 0; i < block.bytes; ++i) ++holders.at(block.in_model + i);
    }
    EXPECT_EQ(blocks[2].bytes % 2000, 0);
    EXPECT_NEAR(blocks.back().in_shard, plan.model_bytes() / 3.0, 2500);
  }
  EXPECT_EQ(std::ranges::count(holders, 1), 4 * (70'001 + 3 + 3500 + 200));
}

}  // namespace
}  // namespace passl::test
