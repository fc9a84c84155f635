#include "train/parallel/pipeline/runner.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "train/parallel/pipeline/cut.h"

namespace passl {
namespace {

/// Equal pieces of the arena, each of which one micro-batch holds for a while.
class Slots {
 public:
  /// The first that is free.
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

class StageRunner final : public Executor {
 public:
  StageRunner(const std::vector<Pass>& passes, Backend& backend, Communicator* communicator,
              Stages stages)
      : stages_(std::move(stages)) {
    std::map<int, std::vector<const Piece*>> phases;  // each with a piece for each micro-batch
    for (const Pass& pass : passes) {
      Piece& piece = pieces_.emplace_back(Piece{cut_out_stage(*pass.graph, stages_), {}});
      for (const Leg leg : {kForward, kBackward}) {
        piece.programs[leg] =
            std::make_unique<Program>(backend, *piece.pass.legs[leg], communicator);
        scratch_bytes_ = std::max(scratch_bytes_, piece.programs[leg]->arena_bytes());
      }
      phases[pass.phase].insert(phases[pass.phase].end(), pass.repeats, &piece);
    }
    for (const auto& [phase, pieces] : phases) plan(pieces);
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
    for (Move& move : moves_) {
      std::byte* const stash = stashes + stashes_.offset(move.stash);
      move.in = inboxes + inboxes_.offset(move.inbox);
      move.out = outboxes + outboxes_.offset(move.outbox);
      if (move.program == nullptr || move.program->is_empty()) continue;
      const auto locate = [&](Home home) {
        if (home.region == Region::stash) return stash + home.offset;
        if (home.region == Region::inbox) return move.in + home.offset;
        return home.region == Region::outbox ? move.out + home.offset : store.address(home);
      };
      move.replay = &replays_[{move.program, stash, move.in, move.out}];
      if (!*move.replay) *move.replay = move.program->bound(locate, arena);
    }
  }

  void run() override {
    Communicator& link = *stages_.communicator;
    for (const Move& move : moves_) {
      if (move.kind == Action::send) {
        link.start_transfer({Transfer::send, move.to, move.out, move.sent_bytes});
      } else if (move.kind == Action::receive) {
        link.start_transfer({Transfer::receive, move.from, move.in, move.received_bytes});
      } else {
        if (move.received_bytes > 0) link.finish_transfer(move.in);
        if (move.sent_bytes > 0) link.finish_transfer(move.out);
        if (move.replay != nullptr) (*move.replay)();
      }
      // The next phase may have collectives, and two communicators must never be at work together.
      if (move.ends_phase) link.finish();
    }
  }

 private:
  struct Piece {
    StagePass pass;
    std::array<std::unique_ptr<Program>, 2> programs;
  };

  /// An Action, and the memory that it works in.
  struct Move {
    Action::Kind kind;
    int from;
    int to;
    size_t received_bytes;
    size_t sent_bytes;
    size_t stash = 0;
    size_t inbox = 0;
    size_t outbox = 0;
    bool ends_phase = false;
    Program* program = nullptr;
    // Once it is bound:
    std::byte* in = nullptr;
    std::byte* out = nullptr;
    std::function<void()>* replay = nullptr;
  };

  Move move_for(const Action& action, const Loads& loads) const {
    const int own = stages_.own();
    const int way = action.leg == kForward ? 1 : -1;
    const bool has_source = own - way >= 0 && own - way < stages_.count();
    return {action.kind, own - way, own + way,
            has_source ? loads[own - way][action.leg].sent_bytes : 0,
            loads[own][action.leg].sent_bytes};
  }

  void plan(const std::vector<const Piece*>& pieces) {
    std::vector<Loads> loads;
    loads.reserve(pieces.size());
    for (const Piece* piece : pieces) loads.push_back(piece->pass.loads);
    const Timetable table = make_timetable(stages_.schedule, loads);
    length_ += static_cast<double>(table.length);
    busy_ += static_cast<double>(table.busy);

    std::map<int64_t, size_t> stashes;                  // by micro-batch
    std::map<std::pair<int64_t, Leg>, size_t> inboxes;  // and by leg
    std::deque<size_t> outboxes;                        // the last two that were filled
    for (const Action& action : table.actions[stages_.own()]) {
      const Piece& piece = *pieces[action.micro_batch];
      Move& move = moves_.emplace_back(move_for(action, piece.pass.loads));
      size_t& inbox = inboxes[{action.micro_batch, action.leg}];
      if (action.kind == Action::receive) inbox = inboxes_.take(move.received_bytes);
      move.inbox = inbox;
      if (action.kind == Action::compute) {
        move.program = piece.programs[action.leg].get();
        sent_bytes_ += move.sent_bytes + move.program->sent_bytes();
        if (move.received_bytes > 0) inboxes_.free(inbox);
        if (const size_t bytes = piece.pass.stash_bytes; bytes > 0) {
          if (action.leg == kForward) stashes[action.micro_batch] = stashes_.take(bytes);
          move.stash = stashes[action.micro_batch];
          if (action.leg == kBackward) stashes_.free(move.stash);
        }
        // One outbox is filled while the other is being sent.
        if (move.sent_bytes > 0 && outboxes.size() == 2) {
          outboxes_.free(outboxes.front());
          outboxes.pop_front();
        }
        if (move.sent_bytes > 0) outboxes.push_back(outboxes_.take(move.sent_bytes));
      }
      if (action.kind != Action::receive && move.sent_bytes > 0) move.outbox = outboxes.back();
    }
    for (const size_t outbox : outboxes) outboxes_.free(outbox);
    moves_.back().ends_phase = true;
  }

  Stages stages_;
  std::deque<Piece> pieces_;  // by pass
  std::vector<Move> moves_;
  size_t scratch_bytes_ = 0;
  Slots stashes_;
  Slots inboxes_;
  Slots outboxes_;
  std::map<std::tuple<Program*, std::byte*, std::byte*, std::byte*>, std::function<void()>>
      replays_;
  size_t sent_bytes_ = 0;
  double length_ = 0;
  double busy_ = 0;
};

}  // namespace

std::unique_ptr<Executor> as_stage(const std::vector<Pass>& passes, Backend& backend,
                                   Communicator* communicator, const Stages& stages) {
  return std::make_unique<StageRunner>(passes, backend, communicator, stages);
}

}  // namespace passl
