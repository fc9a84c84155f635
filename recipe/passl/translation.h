#pragma once

#include <fmt/core.h>

#include "core/settings/options.h"
#include "recipe/composition.h"

/// The state and the helpers that the parts of the PASSL translator share. PASSL's keys are read
/// through Options, like our own, so a key that no part asks for is refused as unknown.
namespace passl {

/// Collects the keys of our recipe, and the departures, while a PASSL recipe is being read.
class Translation {
 public:
  /// A part of a model, by the start of its parameters' names in PASSL and here.
  struct Part {
    std::string theirs;
    std::string ours;
  };

  /// What the model's section says that the other sections depend on.
  struct ModelFacts {
    std::string name{};         // PASSL's, such as "MoCo"
    int64_t local_views = 0;    // that SwAV's head expects
    bool is_frozen = false;     // whether the whole backbone is frozen
    int64_t vit_depth = 0;      // 0 for a ResNet
    std::vector<Part> parts{};  // those that are trained, if the recipe can name parameters
  };

  /// The size of this run, and of the one that the recipe's rates and schedule were written for.
  struct Scale {
    double epochs = 1;
    int64_t batch = 0;            // this run's images in a step, over all ranks
    int64_t published_batch = 0;  // the batch that the recipe's rate seems meant for
    int64_t images = 1'281'167;   // in the dataset that the recipe was written for
  };

  /// `file` is the recipe `name` before any override. `overrides` are those that use our keys; the
  /// caller applies them after the translation.
  Translation(std::string name, Setting file, const std::vector<Override>& overrides);

  const std::string& name() const { return name_; }
  /// The recipe as its file has it.
  const Setting& written() const { return written_; }
  double written_or(std::string_view path, double value) const;

  /// Returns the value that those overrides give one of our keys, or null if they give none.
  const Setting* overridden(std::string_view path) const { return overridden_.find(path); }
  double overridden_or(std::string_view path, double value) const;

  /// Sets one of our keys to the formatted text, which is parsed as YAML.
  template <class... Args>
  void set(const std::string& path, fmt::format_string<Args...> format, Args&&... args) {
    set_yaml(path, fmt::format(format, std::forward<Args>(args)...));
  }
  /// Sets one of our keys to text that must not be parsed, such as a path.
  void set_text(const std::string& path, const std::string& text);

  /// Records a way in which the run will differ from PASSL's. A repeated one is recorded once.
  template <class... Args>
  void add_departure(fmt::format_string<Args...> format, Args&&... args) {
    record_departure(fmt::format(format, std::forward<Args>(args)...));
  }

  /// The keys of our recipe that have been set so far.
  const Setting& ours() const { return ours_; }
  const std::vector<std::string>& departures() const { return departures_; }

  ModelFacts model;
  Scale scale;
  bool validates = false;  // whether PASSL would score the validation set while it trains

 private:
  void set_yaml(const std::string& path, const std::string& yaml);
  void record_departure(const std::string& text);

  std::string name_;
  std::string origin_;  // of the translated keys, for messages
  Setting written_;
  Setting ours_{Setting::map};
  Setting overridden_{Setting::map};
  std::vector<std::string> departures_;
};

/// Accepts keys that have no effect here. Those that the recipe sets are reported with `reason`.
void ignore_keys(Options& options, std::initializer_list<const char*> keys,
                 const std::string& reason);
/// These read a key for which PASSL has no default, and refuse a recipe that lacks it.
double required_number(Options& options, const char* key, Range range);
int64_t required_count(Options& options, const char* key);
/// PASSL makes the user repeat each layer's input size, and fails if it is wrong. Here the size
/// follows from the layer before, so a different value is only reported.
void check_input(Options& layer, const char* key, int64_t inputs, Translation& out);

/// Formats the numbers as a YAML list.
std::string list_of(const std::vector<double>& numbers);
/// Formats maps, which are given without their braces, as a YAML list.
std::string list_of_maps(const std::vector<std::string>& items);

}  // namespace passl
