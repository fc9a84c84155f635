// An event file is a TFRecord file of Event messages. The field numbers are those of TensorBoard's
// event.proto and summary.proto.

#include "jobs/report/events.h"

#include <bit>
#include <chrono>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/protobuf.h"
#include "core/support/unicode.h"

namespace passl {
namespace {

enum EventField : uint8_t {
  wall_time = 1,
  step = 2,
  file_version = 3,
  summary_of_step = 5,
  session_log = 7
};
constexpr int kSessionStarts = 1;

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Proto event_at(int64_t at) { return Proto().real(wall_time, now()).integer(step, at); }

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Returns the CRC-32C of `bytes`, rotated and offset as TFRecord requires.
std::string masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ ((crc & 1U) != 0 ? 0x82F63B78U : 0);
  }
  return bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8U);
}

}  // namespace

// The name holds the time, because TensorBoard reads the files in the order of their names.
EventFile::EventFile(const std::filesystem::path& folder, int64_t steps_taken)
    : path_(folder / fmt::format("events.out.tfevents.{:.6f}.passl", now())),
      file_(path_, std::ios::binary) {
  write(event_at(0).text(file_version, "brain.Event:2").bytes());
  write(event_at(steps_taken == 0 ? 0 : steps_taken + 1)
            .message(session_log, Proto().integer(1, kSessionStarts))
            .bytes());
}

void EventFile::add(const Metrics& line) {
  Proto values;
  for (const auto& [key, number] : line) {
    if (key == "step") continue;
    values.message(1, Proto()
                          .text(1, key.ends_with("_seconds") ? "time/" + key : key)
                          .real(2, static_cast<float>(number)));
  }
  write(event_at(static_cast<int64_t>(line.at("step"))).message(summary_of_step, values).bytes());
}

// TensorBoard reads the text as Markdown. Indenting it makes it a block of plain text.
void EventFile::add_text(const std::string& tag, int64_t at, const std::string& text) {
  constexpr int kStringType = 7;
  const Proto plugin = Proto().message(1, Proto().text(1, "text"));
  const Proto tensor = Proto().integer(1, kStringType).text(8, "    " + as_one_line(text));
  const Proto value = Proto().text(1, tag).message(8, tensor).message(9, plugin);
  write(event_at(at).message(summary_of_step, Proto().message(1, value)).bytes());
}

void EventFile::write(const std::string& event) {
  const std::string length = bytes_of<uint64_t>(event.size());
  file_ << length << masked_crc(length) << event << masked_crc(event) << std::flush;
  if (!file_) fail("cannot write {}: {}", path_.string(), last_system_error());
}

}  // namespace passl
