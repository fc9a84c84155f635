#include "data/loading/batches.h"

#include <algorithm>
#include <cstring>

#include "core/graph/tensor_type.h"
#include "core/support/error.h"
#include "data/loading/class_balance.h"

namespace passl {
namespace {

using Views = std::span<const std::span<uint8_t>>;

/// Makes all the views of one image. It decodes the image once, and only the part that the views
/// need. `boxes` and `settings` may be empty. Returns false if the image is unreadable.
bool make_views(const Dataset& dataset, int64_t index, const TransformList& transforms,
                const Random& random, Views views, Views boxes, Views settings, BadImages& bad) {
  thread_local Image decoded;
  thread_local Image converted;
  const auto needed = [&](Size size) {
    Box all = transforms.needed(size, random.at(0), 0);
    for (int64_t view = 1; view < std::ssize(views); ++view) {
      const Box box = transforms.needed(size, random.at(view), view);
      const int top = std::min(all.top, box.top);
      const int left = std::min(all.left, box.left);
      all = {
          top,
          left,
          {std::max(all.bottom(), box.bottom()) - top, std::max(all.right(), box.right()) - left}};
    }
    return all;
  };
  try {
    const Picture stored = dataset.fetch(index, std::cref(needed), decoded);
    const Box box = needed(stored.size);
    const Box part{box.top - stored.top, box.left - stored.left, box.size};
    const Picture picture(conform(stored.pixels, part, transforms.pixels(), converted), stored.size,
                          box.top, box.left);
    for (int64_t view = 0; view < std::ssize(views); ++view) {
      const std::span<uint8_t> row = settings.empty() ? std::span<uint8_t>() : settings[view];
      const ViewBox shown =
          transforms.apply(picture, random.at(view), views[view], view,
                           {reinterpret_cast<float*>(row.data()), row.size() / sizeof(float)});
      if (!boxes.empty()) std::memcpy(boxes[view].data(), &shown, sizeof shown);
    }
    return true;
  } catch (const BadImage& fault) {
    bad.add(dataset.name(index), fault);
    return false;
  }
}

void make_noise(const TransformList& transforms, const Random& random, Views views, Views boxes) {
  for (int64_t view = 0; view < std::ssize(views); ++view) {
    Random draws = random.at(view);
    if (transforms.pixels().is_deep) {
      std::generate_n(reinterpret_cast<float*>(views[view].data()),
                      views[view].size() / sizeof(float), [&] { return draws.uniform(); });
    } else {
      draws.fill_bytes(views[view]);
    }
    constexpr ViewBox kWhole;
    if (!boxes.empty()) std::memcpy(boxes[view].data(), &kWhole, sizeof kWhole);
  }
}

}  // namespace

void BadImages::add(const std::string& name, const BadImage& fault) {
  const std::lock_guard lock(mutex_);
  if (names_.insert(name).second && report_) report_(name, fault.what());
}

int64_t BadImages::count() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(names_);
}

LoaderPlan training_batches(const Dataset& dataset, const TransformList& augment, Sampling sampling,
                            BadImages& bad) {
  const int64_t steps_per_epoch = dataset.size() / sampling.batch_size;
  require(steps_per_epoch > 0, "the batch is larger than the dataset");
  const Random root(sampling.seed);
  const auto balance =
      sampling.balances_classes ? std::make_shared<const ClassBalance>(sampling.labels) : nullptr;

  const auto fill = [=, &dataset, &augment, &bad, order = root.at("order"),
                     view_draws = root.at("view"), replacement_draws = root.at("replacement")](
                        int64_t step, int64_t row, Views buffers) {
    const Views views = buffers.first(sampling.views);
    const Views boxes = buffers.subspan(sampling.views, sampling.with_boxes ? sampling.views : 0);
    const Views settings = buffers.subspan(views.size() + boxes.size(),
                                           sampling.defers_color_augments ? views.size() : 0);
    const auto labelled = [&](int64_t image) {
      if (sampling.labels.empty()) return image;
      const auto label = static_cast<float>(sampling.labels[image]);
      std::memcpy(buffers.back().data(), &label, sizeof label);
      return image;
    };
    const int64_t epoch = step / steps_per_epoch;
    const int64_t position =
        step % steps_per_epoch * sampling.batch_size + sampling.first_row + row;
    const int64_t sample = order.at(epoch).permuted(position, dataset.size());
    const Random random = view_draws.at(epoch).at(sample);
    if (dataset.is_synthetic()) {
      make_noise(augment, random, views, boxes);
      return labelled(sample);
    }
    constexpr int kAttempts = 100;
    Random replacements = replacement_draws.at(epoch).at(sample);
    int64_t candidate = balance ? balance->image_at(epoch, sample, root.at("balance")) : sample;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (make_views(dataset, candidate, augment, random, views, boxes, settings, bad))
        return labelled(candidate);
      candidate = replacements.below(dataset.size());
    }
    fail("{} images in a row could not be read, starting with {}. Is the data still there?",
         kAttempts, dataset.name(sample));
  };
  const size_t full = sampling.views - std::min<size_t>(augment.local_views(), sampling.views);
  LoaderPlan plan{.first_batch = sampling.first_step,
                  .end_batch = sampling.end_step,
                  .rows = sampling.rows > 0 ? sampling.rows : sampling.batch_size,
                  .views = full,
                  .view_bytes = augment.bytes_of(0),
                  .fill = fill};
  plan.more_bytes.assign(sampling.views - full, augment.bytes_of(kFullViews));
  if (sampling.with_boxes)
    plan.more_bytes.insert(plan.more_bytes.end(), sampling.views, sizeof(ViewBox));
  if (sampling.defers_color_augments) {
    plan.more_bytes.insert(plan.more_bytes.end(), sampling.views,
                           augment.color_settings() * sizeof(float));
  }
  if (!sampling.labels.empty()) plan.more_bytes.push_back(sizeof(float));
  return plan;
}

LoaderPlan evaluation_batches(const Dataset& dataset, const TransformList& preprocess,
                              int64_t batch_size, BadImages& bad) {
  const auto fill = [=, &dataset, &preprocess, &bad](int64_t batch, int64_t row, Views views) {
    const int64_t sample = batch * batch_size + row;
    const bool made =
        sample < dataset.size() &&
        make_views(dataset, sample, preprocess, Random(0).at(sample), views, {}, {}, bad);
    return made ? sample : kNoSample;
  };
  return {.end_batch = ceil_div(dataset.size(), batch_size),
          .rows = batch_size,
          .views = 1,
          .view_bytes = preprocess.bytes_of(0),
          .fill = fill};
}

}  // namespace passl
