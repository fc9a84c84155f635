#include "weights/import/pickle.h"

#include <cstring>
#include <map>

#include "core/support/error.h"

namespace passl {

/// The stack machine that Python's pickletools module describes.
class PickleReader::Machine {
 public:
  explicit Machine(PickleReader& reader) : in_(reader) {}

  const Pickled& run() {
    for (uint64_t code = 0; (code = in_.take_unsigned(1)) != '.';) {
      if (!push_atom(code) && !build(code) && !manage_stack(code)) {
        in_.damaged(fmt::format(
            "it has the instruction {:#x}, which no pickle of protocol 2 to 5 needs", code));
      }
    }
    return *pop();
  }

 private:
  using Items = std::vector<const Pickled*>;

  // Each of the next three functions executes `code` if it is one of its own instructions, and
  // returns whether it was.

  /// Executes the instructions that push a number, a text, a name or an empty container.
  bool push_atom(uint64_t code) {
    const auto integer = [&](uint64_t value) {
      return push({Pickled::integer, static_cast<int64_t>(value)});
    };
    const auto text = [&](size_t width) {
      return push({Pickled::text, 0, in_.take(in_.take_unsigned(width))});
    };
    switch (code) {
      case 'N': return push({});
      case 0x88: return integer(1);
      case 0x89: return integer(0);
      case 'K': return integer(in_.take_unsigned(1));
      case 'M': return integer(in_.take_unsigned(2));
      case 'J': return integer(static_cast<int32_t>(in_.take_unsigned(4)));
      case 0x8A:
      case 0x8B: return push(long_integer(in_.take(in_.take_unsigned(code == 0x8A ? 1 : 4))));
      case 'G': in_.take(8); return push({});
      case 'I':
      case 'L': line(); return push({});
      case 'U':
      case 'C':
      case 0x8C: return text(1);
      case 'T':
      case 'B':
      case 'X': return text(4);
      case 0x8D:
      case 0x8E:
      case 0x96: return text(8);
      case '}': return push({Pickled::dictionary});
      case ']':
      case ')':
      case 0x8F: return push({Pickled::sequence});
      case 'c': line(); return push({Pickled::name, 0, line()});
      default: return false;
    }
  }

  /// Executes the instructions that make or extend an object from others on the stack.
  bool build(uint64_t code) {
    switch (code) {
      case 't':
      case 'l':
      case 0x91: return push({.kind = Pickled::sequence, .items = pop_to_mark()});
      case 0x85:
      case 0x86:
      case 0x87: return push({.kind = Pickled::sequence, .items = pop(code - 0x84)});
      case 0x93: return push({Pickled::name, 0, pop(2)[1]->bytes});
      case 'Q': return push(with_items_of(*pop(), {Pickled::persistent}));
      case 'R':
      case 0x81:
      case 0x92: {
        const Items parts = pop(code == 0x92 ? 3 : 2);
        return push(with_items_of(*parts[1], {Pickled::call, 0, parts[0]->bytes}));
      }
      case 'b': {
        const Pickled* state = pop();
        top().state = state;
        return true;
      }
      case 'a':
      case 'e':
      case 0x90: {
        const Items more = code == 'a' ? pop(1) : pop_to_mark();
        top().items.insert(top().items.end(), more.begin(), more.end());
        return true;
      }
      case 's':
      case 'u': {
        const Items more = code == 's' ? pop(2) : pop_to_mark();
        for (size_t i = 0; i + 1 < more.size(); i += 2)
          top().entries.emplace_back(more[i], more[i + 1]);
        return true;
      }
      default: return false;
    }
  }

  /// Executes the instructions that make no object: framing, marks and the memo.
  bool manage_stack(uint64_t code) {
    switch (code) {
      case 0x80: in_.take(1); break;  // the protocol
      case 0x95: in_.take(8); break;  // the length of a frame
      case '(': marks_.push_back(stack_.size()); break;
      case '0': pop(); break;
      case '1': pop_to_mark(); break;
      case '2': stack_.push_back(&top()); break;
      case 0x94: memo_.emplace(memo_.size(), &top()); break;
      case 'q':
      case 'r': memo_[in_.take_unsigned(code == 'q' ? 1 : 4)] = &top(); break;
      case 'h':
      case 'j': {
        const auto found = memo_.find(in_.take_unsigned(code == 'h' ? 1 : 4));
        if (found == memo_.end()) in_.damaged("it refers to an object that it has not made");
        stack_.push_back(found->second);
        break;
      }
      default: return false;
    }
    return true;
  }

  static Pickled long_integer(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return {};
    int64_t value = !bytes.empty() && static_cast<uint8_t>(bytes.back()) >= 0x80 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    return {Pickled::integer, value};
  }

  /// Gives `object` the items of `tuple`. A long tuple is ignored: no call that matters has many
  /// arguments, and a file could exhaust the memory by having one copied again and again.
  static Pickled with_items_of(const Pickled& tuple, Pickled object) {
    if (tuple.items.size() <= 16) object.items = tuple.items;
    return object;
  }

  std::string_view line() {
    const std::string_view text = in_.take(in_.rest_.find('\n'));
    in_.take(1);
    return text;
  }

  bool push(Pickled object) {
    constexpr size_t kMostObjects = 5'000'000;
    if (in_.objects_.size() == kMostObjects) in_.damaged("it holds millions of objects");
    stack_.push_back(&in_.objects_.emplace_back(std::move(object)));
    return true;
  }

  Pickled& top() {
    if (stack_.empty()) in_.damaged("its instructions make no sense");
    return *stack_.back();
  }

  const Pickled* pop() { return pop(1)[0]; }

  Items pop(size_t count) {
    if (count > stack_.size()) in_.damaged("its instructions make no sense");
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    const size_t mark = marks_.empty() ? stack_.size() + 1 : marks_.back();
    Items items = pop(stack_.size() - mark);
    marks_.pop_back();
    return items;
  }

  PickleReader& in_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Pickled*> memo_;
};

const Pickled& Pickled::operator[](size_t index) const {
  static const Pickled nothing;
  return index < items.size() ? *items[index] : nothing;
}

const Pickled& PickleReader::next() { return Machine(*this).run(); }

std::string_view PickleReader::take(uint64_t count) {
  if (count > rest_.size()) damaged("it is cut short");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t PickleReader::take_unsigned(size_t width) {
  uint64_t value = 0;
  std::memcpy(&value, take(width).data(), width);
  return value;
}

void PickleReader::damaged(std::string_view how) const {
  reject("{} is damaged: {}. Fetch or save it again.", source_, how);
}

}  // namespace passl
