#include "recipe/yaml.h"

#include <fstream>
#include <sstream>
#include <utility>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/codecs/decode.h"
#include "data/sources/text_lines.h"

namespace passl {
namespace {

constexpr size_t kMostBytes = 1'000'000;

/// What editors and web pages do to a line's spacing, undone. Tabs stand for spaces only if no line
/// is indented with those, since otherwise their width would be a guess.
std::string with_plain_spacing(const std::string& text, const std::string& source) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  std::vector<std::string> lines(1);
  for (size_t i = 0; i < text.size(); ++i) {
    std::string& line = lines.back();
    const bool may_be_spacing =
        line.empty() || std::string_view(" \t:-,").find(line.back()) != std::string::npos;
    if (text[i] == '\n' || text[i] == '\r') {
      if (text.compare(i, 2, "\r\n") != 0) lines.emplace_back();
    } else if (may_be_spacing && text.compare(i, 2, kNoBreakSpace) == 0) {
      line += ' ';
      ++i;
    } else {
      line += text[i];
    }
  }
  const auto indent = [](const std::string& line) {
    const size_t start = line.find_first_not_of(" \t");
    return start == std::string::npos || line[start] == '#' ? "" : line.substr(0, start);
  };
  const bool has_spaces = std::ranges::any_of(
      lines, [&](const std::string& line) { return indent(line).starts_with(' '); });
  int64_t open_brackets = 0;  // within which no indent counts
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string& line = lines[i];
    const std::string start = indent(line);
    if (has_spaces && open_brackets <= 0 && start.find('\t') != std::string::npos) {
      reject("{}:{}: this line is indented with a tab, and others with spaces. Use spaces for all.",
             source, i + 1);
    }
    for (const char letter : line.substr(0, line.find('#')))
      open_brackets +=
          (letter == '[' || letter == '{' ? 1 : 0) - (letter == ']' || letter == '}' ? 1 : 0);
    if (start.find('\t') != std::string::npos) line.replace(0, start.size(), 4 * start.size(), ' ');
  }
  return join(lines, "\n");
}

class Converter {
 public:
  /// Only aliases can make more values or letters than the text has `bytes`.
  Converter(std::string source, bool numbered, size_t bytes)
      : source_(std::move(source)),
        numbered_(numbered),
        most_values_(std::max<size_t>(20'000, bytes / 2)),
        most_letters_(4 * std::max(kMostBytes, bytes)) {}

  std::string origin(const YAML::Mark& mark) const {
    return numbered_ && !mark.is_null() ? fmt::format("{}:{}", source_, mark.line + 1) : source_;
  }

  Setting convert(const YAML::Node& node, int depth = 0) {
    // yaml-cpp lets an alias contain itself, or multiply without end.
    if (depth > kDeepest || ++count_ > most_values_) {
      reject("{}: a recipe may have {} levels and {} values at most. Check its aliases.",
             origin(node.Mark()), kDeepest, most_values_);
    }
    Setting setting{.origin = origin(node.Mark())};
    if (node.IsScalar()) {
      setting.kind = Setting::text;
      setting.value = counted(node);
    } else if (node.IsSequence()) {
      setting.kind = Setting::list;
      for (const YAML::Node& item : node) setting.children.push_back(convert(item, depth + 1));
    } else if (node.IsMap()) {
      setting.kind = Setting::map;
      for (const auto& pair : node) add_entry(setting, pair.first, convert(pair.second, depth + 1));
      resolve_merge_key(setting);
    }
    return setting;
  }

 private:
  static constexpr int kDeepest = 32;

  const std::string& counted(const YAML::Node& scalar) {
    letters_ += scalar.Scalar().size();
    if (letters_ > most_letters_)
      reject("{}: its aliases make the recipe over {}. Check them.", origin(scalar.Mark()),
             format_bytes(most_letters_));
    return scalar.Scalar();
  }

  void add_entry(Setting& map, const YAML::Node& key, Setting value) {
    value.origin = origin(key.Mark());
    if (!key.IsScalar()) reject("{}: a key must be a plain word.", value.origin);
    value.key = counted(key);
    if (const Setting* earlier = map.child(value.key)) {
      reject("{}: the key '{}' is already set at {}. Keep one of them.", value.origin, value.key,
             earlier->origin);
    }
    map.children.push_back(std::move(value));
  }

  static void resolve_merge_key(Setting& map) {
    const Setting* merge = map.child("<<");
    if (merge == nullptr) return;
    const auto donors = merge->kind == Setting::list ? merge->children : std::list{*merge};
    map.children.remove_if([](const Setting& item) { return item.key == "<<"; });
    for (const Setting& donor : donors) {
      if (donor.kind != Setting::map) reject("{}: '<<' needs an alias of a map.", donor.origin);
      for (const Setting& item : donor.children) {
        if (map.child(item.key) == nullptr) map.children.push_back(item);
      }
    }
  }

  std::string source_;
  bool numbered_;
  size_t most_values_;
  size_t most_letters_;
  size_t count_ = 0;
  size_t letters_ = 0;
};

/// At a comma outside any brackets, yaml-cpp makes empty documents for ever, all at one place.
class StallCheck final : public YAML::EventHandler {
 public:
  explicit StallCheck(const std::string& text) {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
    }
  }

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  void OnDocumentStart(Mark mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a comma or the like stands outside any brackets");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark /*mark*/, Anchor /*anchor*/) override {}
  void OnAlias(Mark /*mark*/, Anchor /*anchor*/) override {}
  void OnScalar(Mark /*mark*/, Text /*tag*/, Anchor /*anchor*/, Text /*value*/) override {}
  void OnSequenceStart(Mark /*mark*/, Text /*tag*/, Anchor /*anchor*/, Style /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark /*mark*/, Text /*tag*/, Anchor /*anchor*/, Style /*style*/) override {}
  void OnMapEnd() override {}

  int last_start_ = -1;
};

void emit(YAML::Emitter& out, const Setting& setting, bool in_list = false) {
  if (setting.kind == Setting::map) {
    out << (in_list ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const Setting& item : setting.children) {
      if (item.kind == Setting::unused) continue;
      out << YAML::Key << item.key << YAML::Value;
      emit(out, item);
    }
    out << YAML::EndMap;
  } else if (setting.kind == Setting::list) {
    const bool of_maps = !setting.children.empty() && setting.children.front().kind == Setting::map;
    // yaml-cpp reads a long line in quadratic time.
    out << (of_maps || (!in_list && setting.children.size() > kMostChannels) ? YAML::Block
                                                                             : YAML::Flow)
        << YAML::BeginSeq;
    for (const Setting& item : setting.children) emit(out, item, true);
    out << YAML::EndSeq;
  } else if (setting.kind == Setting::null) {
    out << YAML::Null;
  } else if (setting.kind == Setting::literal && setting.value.find('.') == std::string::npos &&
             setting.value.find("e-") != std::string::npos) {
    // YAML 1.1 readers, PyYAML among them, take 1e-05 for text and 1.0e-05 for a number.
    out << std::string(setting.value).insert(setting.value.find('e'), ".0");
  } else {
    out << setting.value;
  }
}

}  // namespace

Setting parse_yaml(const std::string& text, const std::string& source, bool numbered) {
  Converter converter(source, numbered, text.size());
  try {
    const StallCheck check(text);
    std::vector<Setting> documents;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(converter.convert(document));
    }
    if (documents.size() > 1) {
      reject("{}: a second document starts here. Remove the '---' before it.", documents[1].origin);
    }
    return documents.empty() ? Setting{.origin = source} : documents.front();
  } catch (const YAML::Exception& error) {
    reject(
        "{}: this is not valid YAML: {}. Check the brackets, quotes and indentation (spaces, not "
        "tabs).",
        converter.origin(error.mark), error.msg);
  }
}

Setting read_yaml(const std::filesystem::path& path, const std::string& source) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](size_t count) {
    std::string part(count, '\0');
    part.resize(file.read(part.data(), std::ssize(part)).gcount());
    return part;
  };
  std::string text = read(kMostBytes + 1);
  // A run's own config.yaml lists every path that it was given.
  const size_t most =
      text.size() > kMostBytes && text.starts_with(kConfigMark) ? 16 * kMostBytes : kMostBytes;
  text += read(most - kMostBytes);
  if (!file.is_open() || file.bad())
    reject("cannot read {}: {}", path.string(), last_system_error());
  if (text.size() > most)
    reject("{} is over {}, so it is no recipe or sweep. Name the YAML file.", source,
           format_bytes(most));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    if (std::string decoded = to_utf8(text, "UTF-16"); !decoded.empty() && decoded[0] != '\0')
      text = std::move(decoded);
  }
  // yaml-cpp knows the other wide encodings.
  return parse_yaml(text.find('\0') == std::string::npos ? with_plain_spacing(text, source) : text,
                    source);
}

std::string to_yaml(const Setting& setting) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, setting);
  return std::string(out.c_str()) + "\n";
}

}  // namespace passl
