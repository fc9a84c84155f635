#pragma once

#include <fmt/core.h>

#include "core/settings/options.h"
#include "recipe/layers.h"

namespace passl {

/// A PASSL recipe on its way into our form. PASSL's keys are read through Options, so one that
/// nothing asks for is refused.
class Translation {
 public:
  /// `later` are the overrides in our form, which apply afterwards.
  Translation(std::string origin, const std::vector<Override>& later);

  /// What those make of one of our keys, if anything.
  const Setting* overridden(std::string_view path) const { return later_.find(path); }
  double overridden_or(std::string_view path, double value) const;

  /// Sets one of our keys to some YAML.
  template <class... Args>
  void set(const std::string& path, fmt::format_string<Args...> format, Args&&... args) {
    set_yaml(path, fmt::format(format, std::forward<Args>(args)...));
  }
  void set_text(const std::string& path, const std::string& text);

  /// Tells the user, once.
  template <class... Args>
  void depart(fmt::format_string<Args...> format, Args&&... args) {
    add_departure(fmt::format(format, std::forward<Args>(args)...));
  }

  const Setting& ours() const { return ours_; }
  const std::vector<std::string>& departures() const { return departures_; }

  // What one part of a recipe tells another.
  std::string model;
  double epochs = 1;
  double written_epochs = 1;  // before any override
  int64_t batch = 0;          // the global one
  int64_t published_batch = 0;
  int64_t images = 1'281'167;  // that the recipe was written for
  int64_t local_views = 0;
  bool is_frozen = false;  // the whole backbone
  bool validates = false;

 private:
  void set_yaml(const std::string& path, const std::string& yaml);
  void add_departure(const std::string& text);

  std::string origin_;
  Setting ours_{Setting::map};
  Setting later_{Setting::map};
  std::vector<std::string> departures_;
};

/// The section `model`.
void translate_model(Options model, Translation& out);
/// The transforms of `dataloader.train.dataset`, whose name is `kind`, and of `val`'s.
void translate_views(Options& dataset, const std::string& kind, Translation& out);
void translate_validation_views(Options& dataset, Translation& out);
/// The sections `optimizer`, `optimizer_config`, `lr_scheduler` and `lr_config`.
void translate_optimization(Options& root, Translation& out);

/// Accepts keys that change nothing here, and says so.
void pass_over(Options& options, std::initializer_list<const char*> keys,
               const std::string& reason);
/// For a key that PASSL gives no default.
double required_number(Options& options, const char* key, Range range);
int64_t required_count(Options& options, const char* key);

}  // namespace passl
