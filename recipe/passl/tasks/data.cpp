// Translates the section `DataLoader`: the paths of the images, and the batch.

#include <algorithm>
#include <filesystem>
#include <regex>

#include "core/support/files.h"
#include "recipe/passl/chain.h"
#include "recipe/passl/run_settings.h"
#include "recipe/passl/tasks/sections.h"

namespace passl::tasks {
namespace {

/// Returns the number that `pattern` captures in the last part of `path`.
std::optional<int64_t> number_in_name(const std::string& path, const char* pattern) {
  const std::string name = std::filesystem::path(path).filename();
  std::smatch found;
  if (!std::regex_search(name, found, std::regex(pattern))) return std::nullopt;
  return std::stoll(found[1]);
}

/// A name with 4n32c in it is for 32 cards on 4 nodes. A file that only changes such a recipe
/// goes by the name of the base that has its model.
std::optional<int64_t> ranks_in_name(const Translation& out) {
  constexpr const char* kPattern = R"((?:^|_)\d{1,4}n([1-9]\d{0,3})c(?![a-z]))";
  if (const auto ranks = number_in_name(out.name(), kPattern)) return ranks;
  const Setting* model = out.written().find("Model.name");
  return model != nullptr ? number_in_name(model->origin, kPattern) : std::nullopt;
}

void translate_batch(Options& root, Options sampler, Translation& out) {
  if (sampler.choice("name", {"DistributedBatchSampler", "RepeatedAugSampler"},
                     {"DistributedBatchSampler"}) == "RepeatedAugSampler") {
    out.add_departure(
        "an epoch shows each image once, where RepeatedAugSampler shows a third of them three "
        "times");
  }
  const int64_t per_rank = required_count(sampler, "batch_size");
  Options global = root.section("Global");
  const int64_t parts = global.integer("accum_steps", kCount, {1});
  if (per_rank % parts != 0)
    global.refuse("accum_steps", fmt::format("it must divide the batch_size of {}", per_rank));
  if (parts > 1)
    out.add_departure("the loss is that of the whole batch, whatever accum_steps splits it into");

  const std::optional<int64_t> given = root.optional_integer("passl_ranks", {1, 1 << 12});
  const std::optional<int64_t> named = ranks_in_name(out);
  const int64_t ranks = given.value_or(named.value_or(kUsualRanks));
  const char* reason =
      given ? "as given" : (named ? "from the recipe's name" : "as PASSL's rates assume");
  set_batch(
      {.images = per_rank * ranks,
       .in_one_pass = per_rank / parts,
       .formula = fmt::format("batch_size {} x passl_ranks {} ({})", per_rank, ranks, reason)},
      out);
  const double written =
      out.written_or("DataLoader.Train.sampler.batch_size", static_cast<double>(per_rank)) *
      out.written_or("passl_ranks", static_cast<double>(named.value_or(kUsualRanks)));
  out.scale.published_batch = static_cast<int64_t>(std::clamp(written, 1.0, 1e12));
  translate_sampling(sampler, /*usual=*/false, out);
}

/// The list has bare names, each of which begins with that of its class's folder in `root`.
void translate_few_shot(Options& dataset, const std::string& root, Translation& out) {
  const std::string list = dataset.text("txt_file_name");
  if (list.empty()) dataset.refuse("txt_file_name", "PASSL needs it. Name a list of images");
  out.set_text("data.train", list);
  if (const auto percent = number_in_name(list, R"(^([1-9]\d?)percent)"))
    out.scale.images = out.scale.images * *percent / 100;
  const bool is_replaced = out.overridden("data.train") != nullptr;
  if (is_replaced)
    out.add_departure("all of data.train is used, and not only the images of {}", list);
  if (!is_replaced || is_there(expand_home(root))) out.set_text("data.root", root);
}

void translate_training_set(Options dataset, Translation& out) {
  const bool is_swav = out.ours().find("method.name")->value == "swav";
  std::vector<std::string> kinds{"ImageFolder", "FewShotDataset"};
  if (is_swav) kinds = {"SwAVMultiCropDataset"};
  const std::string kind = dataset.choice("name", kinds, {""});
  is_swav ? translate_multi_crop(dataset, out) : translate_views(dataset, out);
  std::string root = dataset.text("root");
  if (kind == "FewShotDataset") return translate_few_shot(dataset, root, out);
  if (root.empty()) return;
  if (is_swav && out.overridden("data.train") == nullptr && is_there(expand_home(root) / "train") &&
      is_there(expand_home(root) / "val")) {
    root = std::filesystem::path(root) / "train";
    out.add_departure("only {} is used. PASSL would train on the validation images too", root);
  }
  out.set_text("data.train", root);
}

}  // namespace

void translate_data(Options& root, Translation& out) {
  Options loaders = root.section("DataLoader");
  Options train = loaders.section("Train");
  translate_training_set(train.section("dataset"), out);
  translate_batch(root, train.section("sampler"), out);
  ignore_loader_keys(train);
  if (!out.validates || !loaders.is_set("Eval"))
    return loaders.unused("Eval", "eval_during_train is off. Set data.val to validate");
  Options val = loaders.section("Eval");
  Options images = val.section("dataset");
  images.choice("name", {"ImageFolder"}, {""});
  if (const std::string path = images.text("root"); !path.empty()) out.set_text("data.val", path);
  translate_validation_views(images, out);
  ignore_loader_keys(val);
  val.unused("sampler", "validation counts every image once");
}

}  // namespace passl::tasks
