#include "jobs/data_tools.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "core/support/text.h"
#include "data/augment/geometry.h"
#include "data/inspect/sheet.h"
#include "data/loading/batches.h"
#include "data/sources/pack.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/datasets/sample_views.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/training/setup/announcement.h"
#include "jobs/training/unreadable.h"

namespace passl {
namespace {

struct Opened {
  Recipe recipe;
  std::shared_ptr<const Dataset> dataset;
};

enum class Purpose : uint8_t { views, check };

Opened open_request(const DataRequest& request, Purpose purpose) {
  // No step is taken, so neither the batch nor the device can be in the way.
  std::vector<Override> overrides = overrides_of(request.overrides, request.data);
  overrides.push_back(parse_override("device=cpu"));
  if (request.threads > 0)
    overrides.push_back(
        text_override("data.threads", std::to_string(request.threads), "--threads"));
  const Setting given = assemble_recipe(request.config, overrides).recipe;
  Opened opened{read_recipe(given, {.takes_steps = false}), {}};
  Decoding decoding = opened.recipe.decoding;
  if (purpose == Purpose::check && decoding.reduce_to == 0) decoding.reduce_to = kAnyReduction;
  opened.dataset = open_dataset(opened.recipe.train_data, decoding);

  try {
    Circumstances circumstances = circumstances_of(*opened.dataset, survey(*opened.dataset));
    circumstances.takes_steps = false;
    opened.recipe = read_recipe(given, circumstances);
  } catch (const InputError& error) {
    if (purpose != Purpose::check) throw;
    console::warn(error.what());  // the list of bad files is wanted most when they are many
  }
  warn_of(opened.dataset->omissions().sentences());
  return opened;
}

/// What reading one image came to.
struct Reading {
  Image buffer;
  Image other;
  ImageView image;
  std::string fault;
};

/// Calls `read` on all threads, and then `use` on each image in order.
template <class Read, class Use>
void read_all(const Dataset& dataset, int threads, const Read& read, const Use& use) {
  std::vector<Reading> readings(8 * threads);
  const Stopwatch watch;
  for (int64_t first = 0; first < dataset.size(); first += std::ssize(readings)) {
    const int64_t count = std::min(std::ssize(readings), dataset.size() - first);
    std::atomic<int64_t> next = 0;
    const auto work = [&] {
      for (int64_t i = next++; i < count; i = next++) {
        Reading& reading = readings[i];
        try {
          reading.fault.clear();
          reading.image = dataset.fetch(first + i, {}, reading.buffer).pixels;
          read(reading);
        } catch (const BadImage& bad) {
          reading.fault = bad.what();
        }
      }
    };
    std::vector<std::future<void>> helpers(threads - 1);
    for (auto& helper : helpers) helper = std::async(std::launch::async, work);
    work();
    for (auto& helper : helpers) helper.get();
    for (int64_t i = 0; i < count; ++i) use(first + i, readings[i]);

    if (first / std::ssize(readings) % 16 == 0)
      console::show_progress("images", first + count, dataset.size(), watch.seconds());
  }
  console::set_status("");
}

std::string kind_of(PixelType type) {
  return fmt::format(
      "{}{} of {}", counted(type.colors(), "channel"), type.has_alpha ? " and alpha" : "",
      type.depth == Depth::f32 ? "floats"
                               : fmt::format("{} bits", 8 * static_cast<int>(type.depth)));
}

}  // namespace

CheckReport check_data(const DataRequest& request) {
  const Opened opened = open_request(request, Purpose::check);
  const Tally dataset(*opened.dataset, opened.recipe.augment.pixels());
  CheckReport report;
  report.images = dataset.size();
  report.classes = std::ssize(dataset.labels().classes);
  read_all(
      dataset, opened.recipe.loader_threads,
      [&](Reading& reading) {
        conform(reading.image, opened.recipe.augment.pixels(), reading.other);
      },
      [&](int64_t index, const Reading& reading) {
        if (!reading.fault.empty())
          return void(report.unreadable.emplace_back(dataset.name(index), reading.fault));
        const auto [shorter, longer] =
            std::minmax(reading.image.size.height, reading.image.size.width);
        report.shortest_side =
            report.kinds.empty() ? shorter : std::min(report.shortest_side, shorter);
        report.longest_side = std::max(report.longest_side, longer);
        ++report.kinds[kind_of(reading.image.type)];
      });
  report.would_train = std::ssize(report.unreadable) <=
                       most_unreadable(dataset.size(), opened.recipe.unreadable_share);
  warn_of(dataset.losses().sentences());
  report.counts = {std::ssize(report.unreadable), dataset.omissions().total(), dataset.losses()};
  return report;
}

void preview_data(const DataRequest& request, int64_t count, const std::string& output) {
  if (!output.ends_with(".png")) reject("--output is {}, but it must end in .png.", output);
  if (count > 64) reject("--count is {}, but a sheet holds at most 64 images.", count);
  const Opened opened = open_request(request, Purpose::views);
  announce_decisions(opened.recipe.decisions, "data.");
  const std::filesystem::path path = claim_output(output, OutputKind::preview);
  refuse_if_input(path, opened.recipe.train_data, *opened.dataset);
  BadImages bad(warn_of_replacing);
  const std::vector<SampleViews> samples = sample_views(*opened.dataset, opened.recipe, count, bad);
  std::vector<std::vector<ImageView>> rows;
  for (const SampleViews& sample : samples) {
    rows.emplace_back();
    for (const Image& image : sample.images) rows.back().push_back(image.view());
    console::say(fmt::format("row {}: {}", rows.size(), sample.name));
  }
  write_atomically(path, draw_sheet(rows));
}

PackReport pack_data(const DataRequest& request, int64_t size_cap, const std::string& output) {
  const Opened opened = open_request(request, Purpose::views);
  const auto cap = static_cast<int>(std::min(size_cap, kMostPixels));
  PackWriter pack(claim_output(output, OutputKind::pack), *opened.dataset, opened.recipe.decoding,
                  cap);
  PackReport report{.images = opened.dataset->size(),
                    .left_out_files = opened.dataset->omissions().total()};
  read_all(
      *opened.dataset, opened.recipe.loader_threads,
      [&](Reading& reading) {
        const Size size = reading.image.size;
        if (cap == 0 || std::min(size.height, size.width) <= cap) return;
        resize(reading.image, with_shorter_side(size, cap), Interpolation::bilinear, reading.other);
        reading.image = reading.other.view();
      },
      [&](int64_t index, const Reading& reading) {
        if (reading.fault.empty()) return pack.add(reading.image);
        console::warn(
            fmt::format("{} is unreadable: {}", opened.dataset->name(index), reading.fault));
        pack.add_unreadable(reading.fault);
        ++report.unreadable_images;
      });
  report.bytes = pack.commit();
  return report;
}

BenchReport bench_data(const DataRequest& request, double seconds) {
  const Opened opened = open_request(request, Purpose::views);
  const Recipe& recipe = opened.recipe;
  const auto dataset = cached_as_asked(opened.dataset, recipe);
  const Tally tally(*dataset, recipe.augment.pixels());  // as training has one
  BadImages bad(warn_of_replacing);
  const Sampling sampling{
      .seed = recipe.seed,
      .batch_size = std::min<int64_t>(std::max(32, 8 * recipe.loader_threads), dataset->size()),
      .views = static_cast<size_t>(kFullViews + recipe.augment.local_views()),
      .end_step = INT32_MAX,
      .defers_color_augments = !recipe.training.color_augments.empty()};
  Loader loader(training_batches(tally, recipe.augment, sampling, bad), recipe.loader_threads);
  const auto take = [&](int64_t most) {
    const Stopwatch watch;
    int64_t images = 0;
    for (; images < most && watch.seconds() < seconds; images += sampling.batch_size) loader.next();
    return static_cast<double>(images) / watch.seconds();
  };
  take(dataset->size());
  return {take(INT64_MAX), recipe.loader_threads, static_cast<int64_t>(sampling.views),
          dataset != opened.dataset};
}

}  // namespace passl
