#include "recipe/yaml.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "data/codecs/decode.h"

namespace passl {
namespace {

constexpr size_t kMostBytes = 1'000'000;

/// Whether the text holds U+00A0, which web pages and word processors put in the place of spaces.
/// In Windows-1252 and UTF-16 it is the byte A0 alone, which `as_valid_text` turns into an escape.
bool holds_no_break_space(std::string_view text) {
  const std::string valid = as_valid_text(text);
  return valid.find("\u00A0") != std::string::npos || valid.find("\\xa0") != std::string::npos;
}

[[noreturn]] void refuse_no_break_space(const std::string& source, int line) {
  reject(
      "{}:{}: this line holds a no-break space (U+00A0), which looks like a space but is not one "
      "in YAML. Replace it with a plain space, or if it belongs to a value, put that in quotes.",
      source, line);
}

/// Names the cause of a syntax error if that is a common accident of typing or pasting: a tab in
/// the indent of the line at fault, a Markdown fence, or a no-break space in that line or an
/// earlier one.
void refuse_known_cause(const std::string& text, const std::string& source, int error_line) {
  std::istringstream lines(text);
  int with_no_break_space = 0;
  std::string line;
  for (int number = 1; number <= error_line && std::getline(lines, line); ++number) {
    if (holds_no_break_space(line.substr(0, line.find('#')))) with_no_break_space = number;
    if (line.starts_with("```"))
      reject("{}:{}: this line is a Markdown fence, which is not YAML. Remove it.", source, number);
    const size_t indent = line.find_first_not_of(std::string_view(" \t-\0", 4));
    if (number == error_line && line.find('\t') < indent) {
      reject("{}:{}: this line is indented with a tab, which YAML does not allow. Use spaces.",
             source, number);
    }
  }
  if (with_no_break_space > 0) refuse_no_break_space(source, with_no_break_space);
}

/// Before version 0.8, yaml-cpp does not end a line at a carriage return alone, so that a comment
/// would silently swallow what follows it. Text with zero bytes is UTF-16, where the byte 0D may be
/// half of any letter.
void refuse_lone_carriage_return(const std::string& text, const std::string& source) {
  const auto found = std::ranges::adjacent_find(text, [](char first, char second) {
    return first == '\r' && second != '\n' && second != '\r';
  });
  if (found == text.end() || text.find('\0') != std::string::npos) return;
  reject(
      "{}:{}: this line ends with a carriage return alone. Save the file with LF or CRLF line "
      "endings.",
      source, std::count(text.begin(), found, '\n') + 1);
}

/// Turns yaml-cpp's nodes into settings, within limits on their depth and size.
class Converter {
 public:
  /// `bytes` is the length of the text. The limits follow from it, since only aliases can make
  /// more values or letters than the text has bytes.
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

/// A first pass over the text, which finds two things that yaml-cpp's loader does not report. At a
/// comma outside any brackets, the loader would make empty documents for ever, so this throws a
/// YAML::ParserException. A no-break space would silently become a part of a key or a value.
class Precheck final : public YAML::EventHandler {
 public:
  explicit Precheck(const std::string& text) {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
    }
  }

  /// The first line, counted from 1, with a no-break space outside quotes and comments, or 0.
  int no_break_space_line() const { return no_break_space_line_; }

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
  void OnAnchor(Mark mark, Text name) override { note_unquoted(mark, name); }
  void OnScalar(Mark mark, Text tag, Anchor /*anchor*/, Text value) override {
    if (tag != "!") note_unquoted(mark, value);  // "!" is the tag of a quoted scalar
  }
  void OnSequenceStart(Mark /*mark*/, Text /*tag*/, Anchor /*anchor*/, Style /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark /*mark*/, Text /*tag*/, Anchor /*anchor*/, Style /*style*/) override {}
  void OnMapEnd() override {}

  void note_unquoted(Mark mark, Text text) {
    if (no_break_space_line_ == 0 && holds_no_break_space(text))
      no_break_space_line_ = mark.line + 1;
  }

  int last_start_ = -1;
  int no_break_space_line_ = 0;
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
    // A long list gets a line for each item, because yaml-cpp reads a long line in quadratic time.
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
  } else if (setting.value.find("\u00A0") != std::string::npos) {
    out << YAML::DoubleQuoted << setting.value;  // read_yaml refuses it outside quotes
  } else {
    out << setting.value;
  }
}

/// Where YAML text comes from decides how it is checked and how its origins are written.
enum class YamlOrigin : uint8_t {
  fragment,  // text without lines of its own, such as an argument
  document,  // text that the program holds or has stored
  file,      // a file that a person may have typed or pasted
};

Setting parse_text(const std::string& text, const std::string& source, YamlOrigin origin) {
  Converter converter(source, origin != YamlOrigin::fragment, text.size());
  try {
    const Precheck precheck(text);
    if (origin == YamlOrigin::file && precheck.no_break_space_line() > 0)
      refuse_no_break_space(source, precheck.no_break_space_line());
    std::vector<Setting> documents;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(converter.convert(document));
    }
    if (documents.size() > 1) {
      reject("{}: a second document starts here. Remove the '---' before it.", documents[1].origin);
    }
    return documents.empty() ? Setting{.origin = source} : documents.front();
  } catch (const YAML::Exception& error) {
    if (origin != YamlOrigin::fragment) refuse_known_cause(text, source, error.mark.line + 1);
    reject(
        "{}: this is not valid YAML: {}. Check the brackets, quotes and indentation (spaces, not "
        "tabs).",
        converter.origin(error.mark), error.msg);
  }
}

}  // namespace

Setting parse_yaml(const std::string& text, const std::string& source, bool numbered) {
  return parse_text(text, source, numbered ? YamlOrigin::document : YamlOrigin::fragment);
}

Setting read_yaml(const std::filesystem::path& path, const std::string& source) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](size_t count) {
    std::string part(count, '\0');
    part.resize(file.read(part.data(), std::ssize(part)).gcount());
    return part;
  };
  std::string text = read(kMostBytes + 1);
  // A run's own config.yaml may be larger, because it lists every path that the run was given.
  const size_t most =
      text.size() > kMostBytes && text.starts_with(kConfigMark) ? 16 * kMostBytes : kMostBytes;
  text += read(most - kMostBytes);
  if (!file.is_open() || file.bad())
    reject("cannot read {}: {}", path.string(), last_system_error());
  if (text.size() > most)
    reject("{} is over {}, so it is no recipe or sweep. Name the YAML file.", source,
           format_bytes(most));
  refuse_lone_carriage_return(text, source);
  return parse_text(text, source, YamlOrigin::file);
}

std::string to_yaml(const Setting& setting) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, setting);
  return std::string(out.c_str()) + "\n";
}

}  // namespace passl
