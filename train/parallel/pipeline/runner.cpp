#include "train/parallel/pipeline/runner.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include "train/parallel/pipeline/cut.h"

namespace passl {
namespace {

/// Plans a pool of equal slots in the arena, each of which one micro-batch holds for a while. The
/// slots are as large as the largest request, so offsets are final only after the last `take`.
class SlotPool {
 public:
  /// Returns the first free slot, adding one if there is none.
  size_t take(size_t bytes) {
    size_ = std::max(size_, bytes);
    const size_t slot = std::ranges::find(is_taken_, false) - is_taken_.begin();
    is_taken_.resize(std::max(is_taken_.size(), slot + 1));
    is_taken_[slot] = true;
    return slot;
  }
  void free(size_t slot) { is_taken_[slot] = false; }

  size_t bytes() const { return is_taken_.size() * size_; }
  size_t offset(size_t slot) const { return slot * size_; }

 private:
  size_t size_ = 0;
  std::vector<bool> is_taken_;
};

/// The arena holds the programs' own activations, and then the stashes, inboxes and outboxes.
class StageExecutor final : public Executor {
 public:
  StageExecutor(const std::vector<Pass>& passes, Backend& backend,
                const Communicators& communicators, Stages stages)
      : stages_(std::move(stages)), has_tensor_ranks_(communicators.tensor_ranks != nullptr) {
    std::map<Phase, std::vector<const PreparedPass*>> micro_batches_by_phase;
    for (const Pass& pass : passes) {
      PreparedPass& prepared =
          passes_.emplace_back(PreparedPass{cut_out_stage(*pass.graph, stages_), {}});
      for (const Direction direction : {kForward, kBackward}) {
        prepared.programs[direction] =
            std::make_unique<Program>(backend, *prepared.pass.graphs[direction], communicators);
        scratch_bytes_ = std::max(scratch_bytes_, prepared.programs[direction]->arena_bytes());
      }
      std::vector<const PreparedPass*>& micro_batches = micro_batches_by_phase[pass.phase];
      micro_batches.insert(micro_batches.end(), pass.repeats, &prepared);
    }
    for (const auto& [phase, micro_batches] : micro_batches_by_phase) plan_phase(micro_batches);
  }

  size_t arena_bytes() const override {
    return scratch_bytes_ + stashes_.bytes() + inboxes_.bytes() + outboxes_.bytes();
  }
  size_t sent_bytes() const override { return sent_bytes_; }
  double idle_share() const override { return 1 - busy_ / (length_ * stages_.count()); }

  void bind(const Store& store, std::byte* arena) override {
    std::byte* const stashes = arena + scratch_bytes_;
    std::byte* const inboxes = stashes + stashes_.bytes();
    std::byte* const outboxes = inboxes + inboxes_.bytes();
    for (Instruction& instruction : instructions_) {
      std::byte* const stash = stashes + stashes_.offset(instruction.stash_slot);
      std::byte* const in = inboxes + inboxes_.offset(instruction.in.slot);
      std::byte* const out = outboxes + outboxes_.offset(instruction.out.slot);
      instruction.in.memory = in;
      instruction.out.memory = out;
      if (instruction.program == nullptr || instruction.program->is_empty()) continue;
      const auto locate = [&](Home home) {
        if (home.region == Region::stash) return stash + home.offset;
        if (home.region == Region::inbox) return in + home.offset;
        return home.region == Region::outbox ? out + home.offset : store.address(home);
      };
      instruction.replay = &replays_[{instruction.program, stash, in, out}];
      if (!*instruction.replay) *instruction.replay = instruction.program->bound(locate, arena);
    }
  }

  void run() override {
    Communicator& link = *stages_.communicator;
    for (const Instruction& instruction : instructions_) {
      const Port& in = instruction.in;
      const Port& out = instruction.out;
      if (instruction.kind == Action::send) {
        link.start_transfer(
            {.way = Transfer::send, .peer = out.peer, .memory = out.memory, .bytes = out.bytes});
      } else if (instruction.kind == Action::receive) {
        link.start_transfer(
            {.way = Transfer::receive, .peer = in.peer, .memory = in.memory, .bytes = in.bytes});
      } else {
        // The input must have arrived, and the outbox's previous contents must have left.
        if (in.bytes > 0) link.finish_transfer(in.memory);
        if (out.bytes > 0) link.finish_transfer(out.memory);
        if (has_tensor_ranks_) link.finish();
        if (instruction.replay != nullptr) (*instruction.replay)();
      }
      // Two communicators must never be at work together. The next phase may have collectives, and
      // with tensor ranks every computation has.
      if (instruction.ends_phase) link.finish();
    }
  }

 private:
  struct PreparedPass {
    StagePass pass;
    std::array<std::unique_ptr<Program>, 2> programs;  // indexed by Direction
  };

  /// A buffer that is received from a neighbouring stage, or sent to one.
  struct Port {
    int peer = 0;
    size_t bytes = 0;  // 0 if nothing crosses
    size_t slot = 0;
    std::byte* memory = nullptr;  // set by `bind`
  };

  /// An Action, with the memory that it works in.
  struct Instruction {
    Action::Kind kind = Action::compute;
    Port in{};
    Port out{};
    size_t stash_slot = 0;
    bool ends_phase = false;
    Program* program = nullptr;
    std::function<void()>* replay = nullptr;  // set by `bind`
  };

  Instruction instruction_for(const Action& action, const StageLoads& loads) const {
    const int own = stages_.own();
    const int source = own - stage_stride(action.direction);
    const bool has_source = source >= 0 && source < stages_.count();
    return {.kind = action.kind,
            .in = {.peer = source,
                   .bytes = has_source ? loads[source][action.direction].sent_bytes : 0},
            .out = {.peer = own + stage_stride(action.direction),
                    .bytes = loads[own][action.direction].sent_bytes}};
  }

  /// Schedules one phase, given the pass of each micro-batch, and assigns slots to its actions.
  void plan_phase(const std::vector<const PreparedPass*>& micro_batches) {
    std::vector<StageLoads> loads;
    loads.reserve(micro_batches.size());
    for (const PreparedPass* prepared : micro_batches) loads.push_back(prepared->pass.loads);
    const SimulatedSchedule simulated = simulate_schedule(stages_.schedule, loads);
    length_ += static_cast<double>(simulated.length);
    busy_ += static_cast<double>(simulated.busy);

    std::map<int64_t, size_t> stashes;                        // keyed by micro-batch
    std::map<std::pair<int64_t, Direction>, size_t> inboxes;  // keyed by micro-batch and direction
    std::deque<size_t> outboxes;                              // the last two that were filled
    for (const Action& action : simulated.actions[stages_.own()]) {
      const PreparedPass& prepared = *micro_batches[action.micro_batch];
      Instruction& next = instructions_.emplace_back(instruction_for(action, prepared.pass.loads));
      size_t& inbox = inboxes[{action.micro_batch, action.direction}];
      if (action.kind == Action::receive) inbox = inboxes_.take(next.in.bytes);
      next.in.slot = inbox;
      if (action.kind == Action::compute) {
        next.program = prepared.programs[action.direction].get();
        sent_bytes_ += next.out.bytes + next.program->sent_bytes();
        if (next.in.bytes > 0) inboxes_.free(inbox);
        if (const size_t bytes = prepared.pass.stash_bytes; bytes > 0) {
          if (action.direction == kForward) stashes[action.micro_batch] = stashes_.take(bytes);
          next.stash_slot = stashes[action.micro_batch];
          if (action.direction == kBackward) stashes_.free(next.stash_slot);
        }
        // One outbox is filled while the other is being sent.
        if (next.out.bytes > 0 && outboxes.size() == 2) {
          outboxes_.free(outboxes.front());
          outboxes.pop_front();
        }
        if (next.out.bytes > 0) outboxes.push_back(outboxes_.take(next.out.bytes));
      }
      if (action.kind != Action::receive && next.out.bytes > 0) next.out.slot = outboxes.back();
    }
    for (const size_t outbox : outboxes) outboxes_.free(outbox);
    instructions_.back().ends_phase = true;
  }

  Stages stages_;
  bool has_tensor_ranks_;
  std::deque<PreparedPass> passes_;
  std::vector<Instruction> instructions_;
  size_t scratch_bytes_ = 0;
  SlotPool stashes_;
  SlotPool inboxes_;
  SlotPool outboxes_;
  /// A program is bound once for each combination of stash, inbox and outbox that it runs with.
  std::map<std::tuple<Program*, std::byte*, std::byte*, std::byte*>, std::function<void()>>
      replays_;
  size_t sent_bytes_ = 0;
  // These two are the sums of SimulatedSchedule's fields over the phases.
  double length_ = 0;
  double busy_ = 0;
};

}  // namespace

std::unique_ptr<Executor> make_stage_executor(const std::vector<Pass>& passes, Backend& backend,
                                              const Communicators& communicators,
                                              const Stages& stages) {
  return std::make_unique<StageExecutor>(passes, backend, communicators, stages);
}

}  // namespace passl
