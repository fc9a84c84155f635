// Takes a dataset's labels from the names of its files, as in cat.123.jpg.

#include <regex>

#include "core/support/error.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

class LabelledByName final : public WrappedDataset {
 public:
  LabelledByName(Source images, Labels labels)
      : WrappedDataset(*images), images_(std::move(images)), labels_(std::move(labels)) {}

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    return source_.fetch(index, demand, buffer);
  }
  Labels labels() const override { return labels_; }
  bool decodes() const override { return source_.decodes(); }

 private:
  Source images_;
  Labels labels_;
};

/// Returns the name of the file, without the folders or the archive that it is in.
std::string file_name_of(const std::string& image) {
  std::string name = image.substr(image.rfind('/') + 1);
  for (const std::string_view mark : {".tar#", ".gz#", ".tgz#", ".zip#"}) {
    if (const size_t at = name.find(mark); at != std::string::npos)
      return name.substr(at + mark.size());
  }
  return name;
}

}  // namespace

Source with_labels_from_names(Source images, const std::string& pattern) try {
  const std::regex expression(pattern);
  LabelMaker maker;
  bool has_matched = false;
  for (int64_t i = 0; i < images->size(); ++i) {
    const std::string name = file_name_of(images->name(i));
    std::smatch found;
    has_matched |= std::regex_search(name, found, expression);
    maker.add_cell(found.empty() ? "" : found.str(expression.mark_count() > 0 ? 1 : 0));
  }
  if (!has_matched) {
    maker.obstruct(fmt::format("the label pattern '{}' matches no file's name, such as {}", pattern,
                               file_name_of(images->name(0))));
  }
  return std::make_unique<LabelledByName>(std::move(images), maker.finish());
} catch (const std::regex_error&) {
  reject(R"(the label pattern '{}' is no regular expression. For cat.12.jpg, write '^(\w+)\.'.)",
         pattern);
}

}  // namespace passl
