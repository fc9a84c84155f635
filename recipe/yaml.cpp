#include "recipe/yaml.h"

#include <utility>

#include <yaml-cpp/yaml.h>

#include "core/error.h"

namespace passl {
namespace {

class Converter {
 public:
  Converter(std::string source, bool numbered) : source_(std::move(source)), numbered_(numbered) {}

  std::string origin(const YAML::Mark& mark) const {
    return numbered_ && !mark.is_null() ? fmt::format("{}:{}", source_, mark.line + 1) : source_;
  }

  Setting convert(const YAML::Node& node, int depth = 0) {
    // yaml-cpp lets an alias contain itself, or multiply without end.
    if (depth > kDeepest || ++count_ > kMostValues) {
      reject("{}: a recipe may have {} levels and {} values at most. Check its aliases.",
             origin(node.Mark()), kDeepest, kMostValues);
    }
    Setting setting{.origin = origin(node.Mark())};
    if (node.IsScalar()) {
      setting.kind = Setting::text;
      setting.value = node.Scalar();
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
  static constexpr int kMostValues = 20'000;

  void add_entry(Setting& map, const YAML::Node& key, Setting value) const {
    value.origin = origin(key.Mark());
    if (!key.IsScalar()) reject("{}: a key must be a plain word.", value.origin);
    value.key = key.Scalar();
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
  int count_ = 0;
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
    out << (of_maps ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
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
  Converter converter(source, numbered);
  try {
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

std::string to_yaml(const Setting& setting) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, setting);
  return std::string(out.c_str()) + "\n";
}

}  // namespace passl
