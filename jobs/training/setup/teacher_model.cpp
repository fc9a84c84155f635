#include "jobs/training/setup/teacher_model.h"

#include <map>
#include <memory>

#include "backends/backends.h"
#include "jobs/inference/saved_backbone.h"

namespace passl {
namespace {

/// A model fills only a store in which it stands alone, so it goes through one in the host's
/// memory.
void load_teacher(const SavedBackbone& saved, Store& store) {
  const std::vector<const Variable*> held = store.variables().in(Region::frozen_teacher);
  if (held.empty()) return;  // this is a later stage of a pipeline
  const std::string prefix = std::string(kFrozenTeacherScope) + ".";
  Variables alone;
  for (const Variable* variable : held)
    alone.declare(variable->name.substr(prefix.size()), variable->type, Region::fixed,
                  variable->kind);
  const std::unique_ptr<Backend> host = make_reference_backend();
  Store staged(*host, alone);
  saved.load_into(staged);
  for (size_t i = 0; i < held.size(); ++i) {
    const Variable& copy = alone.all()[i];
    store.write_bytes(*held[i], {staged.address({copy.region, copy.offset}), copy.type.bytes()});
  }
}

TeacherModel open_teacher_model(const std::string& name) {
  const SavedBackbone saved({.checkpoint = name});
  const std::optional<Interval> range = saved.card().preprocess.pixels().range;
  return {.backbone = saved.card().backbone,
          .checksum = saved.checksum(),
          .pixel_range = range ? std::vector{range->low, range->high} : std::vector<double>{},
          .load = [saved](Store& store) { load_teacher(saved, store); }};
}

}  // namespace

TeacherOpener teacher_opener() {
  return
      [opened = std::make_shared<std::map<std::string, TeacherModel>>()](const std::string& name) {
        if (!opened->contains(name)) opened->emplace(name, open_teacher_model(name));
        return opened->at(name);
      };
}

}  // namespace passl
