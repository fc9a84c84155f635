// cuDNN gives large tensors other engines than small ones, so these checks run at the real sizes.

#include <cmath>
#include <set>

#include "core/graph/extents.h"
#include "core/operations/convolution.h"
#include "core/support/error.h"
#include "core/support/random.h"
#include "tests/checks/numbers.h"
#include "tests/gpu_check/resnet50.h"
#include "weights/checkpoint.h"

namespace passl::test {
namespace {

/// A tensor of any size, whose elements the host can work out. They are multiples of 1/16, which
/// every type holds exactly, and repeat after a prime number of places.
class Patterned {
 public:
  Patterned(const TensorType& type, int64_t period) : sizes(type), type_(type), values_(period) {
    Random random(period);
    for (double& value : values_) value = static_cast<double>(random.below(33) - 16) / 16;
  }

  double at(int64_t image, int64_t row, int64_t column, int64_t channel) const {
    return values_[sizes.index(image, row, column, channel) % std::ssize(values_)];
  }

  Buffer upload(Backend& backend) const {
    const std::vector<std::byte> period = encode(values_, type_.dtype);
    Buffer memory = backend.allocate(type_.bytes());
    for (size_t done = 0; done < type_.bytes(); done += period.size())
      backend.upload(memory.get() + done,
                     std::span(period).first(std::min(period.size(), type_.bytes() - done)));
    return memory;
  }

  Extents sizes;

 private:
  TensorType type_;
  Values values_;
};

/// A convolution in any direction, whose result is worked out one element at a time.
class Convolution {
 public:
  /// The three tensors, in the order of `tensors_`.
  enum Role : uint8_t { x, weight, y };

  explicit Convolution(const Operation& operation) : operation_(operation) {
    if (const auto* forward = operation.op.as<op::Conv>()) {
      conv_ = *forward;
      roles_ = {x, weight, y};
    } else if (const auto* backward = operation.op.as<op::ConvInputGrad>()) {
      conv_ = backward->conv;
      roles_ = {y, weight, x};
    } else {
      conv_ = operation.op.as<op::ConvWeightGrad>()->conv;
      roles_ = {x, y, weight};
    }
    const std::array types{operation.inputs[0], operation.inputs[1], operation.outputs[0]};
    constexpr std::array kPeriods{1'000'003, 65'521, 999'983};
    for (const Role role : {x, weight, y})
      tensors_.emplace_back(types.at(std::ranges::find(roles_, role) - roles_.begin()),
                            kPeriods.at(role));
  }

  /// The largest error among some elements of the result, as a share of the largest of those.
  double sampled_error(Backend& backend) const {
    const Kernel kernel = backend.prepare(operation_);
    const TensorType& type = operation_.outputs[0];
    const Buffer first = tensors_[roles_[0]].upload(backend);
    const Buffer second = tensors_[roles_[1]].upload(backend);
    const Buffer result =
        tensors_[roles_[2]].upload(backend);  // so that an unwritten element shows
    const Buffer workspace = backend.allocate(kernel.workspace_bytes);
    kernel.launch(
        {std::array{first.get(), second.get()}, std::array{result.get()}, workspace.get()});

    const int samples = roles_[2] == weight ? 16 : 256;  // a weight's sum is over the whole batch
    Values got;
    Values exact;
    Random random(0);
    for (int i = 0; i < samples; ++i) {
      const int64_t index = i < 2 ? i * (type.elements() - 1) : random.below(type.elements());
      std::vector<std::byte> bytes(size_of(type.dtype));
      backend.download(bytes, result.get() + index * bytes.size());
      got.push_back(decode(bytes, type.dtype)[0]);
      exact.push_back(exact_at(index));
    }
    return distance(got, exact) / std::max(1.0, distance(exact, Values(samples)));
  }

 private:
  /// Adds up the products of the two other tensors, over every term of y = x * weight in which this
  /// element of the result takes part.
  double exact_at(int64_t index) const {
    const Role result = roles_[2];
    const Extents& own = tensors_[result].sizes;
    const int64_t outer = index / own.channels / own.pixels();
    const int64_t row = index / own.channels / own.width % own.height;
    const int64_t column = index / own.channels % own.width;
    const int64_t channel = index % own.channels;
    const Extents& filters = tensors_[weight].sizes;
    const Extents& outputs = tensors_[y].sizes;
    double sum = 0;
    if (result == weight) {
      for (int64_t pixel = 0; pixel < outputs.count * outputs.pixels(); ++pixel) {
        const int64_t image = pixel / outputs.pixels();
        const int64_t i = pixel / outputs.width % outputs.height;
        const int64_t j = pixel % outputs.width;
        sum += input(image, i, j, row, column, channel) * tensors_[y].at(image, i, j, outer);
      }
      return sum;
    }
    for (int64_t tap = 0; tap < filters.pixels(); ++tap) {
      const int64_t r = tap / filters.width;
      const int64_t s = tap % filters.width;
      for (int64_t c = 0; result == y && c < filters.channels; ++c)
        sum += input(outer, row, column, r, s, c) * tensors_[weight].at(channel, r, s, c);
      const int64_t i = row + conv_.padding - r;
      const int64_t j = column + conv_.padding - s;
      if (result == y || i < 0 || j < 0 || i % conv_.stride != 0 || j % conv_.stride != 0 ||
          i / conv_.stride >= outputs.height || j / conv_.stride >= outputs.width)
        continue;
      for (int64_t filter = 0; filter < filters.count; ++filter) {
        sum += tensors_[y].at(outer, i / conv_.stride, j / conv_.stride, filter) *
               tensors_[weight].at(filter, r, s, channel);
      }
    }
    return sum;
  }

  /// The element of x that tap (r, s) meets for the output at (i, j).
  double input(int64_t image, int64_t i, int64_t j, int64_t r, int64_t s, int64_t channel) const {
    const int64_t row = i * conv_.stride - conv_.padding + r;
    const int64_t column = j * conv_.stride - conv_.padding + s;
    const Extents& sizes = tensors_[x].sizes;
    const bool is_inside = row >= 0 && row < sizes.height && column >= 0 && column < sizes.width;
    return is_inside ? tensors_[x].at(image, row, column, channel) : 0;
  }

  const Operation& operation_;
  op::Conv conv_;
  std::array<Role, 3> roles_{};  // of the two inputs and the output
  std::vector<Patterned> tensors_;
};

TensorToWrite entry(std::string name, TensorType type, std::span<const std::byte> bytes) {
  return {std::move(name), std::move(type),
          [kept = std::vector(bytes.begin(), bytes.end())] { return kept; }};
}

}  // namespace

bool check_convolutions(const Site& site) {
  const auto backend = site.backend();
  Resnet50Moco work(site);
  bool passed = true;
  for (const Precision precision : std::set{site.precision(), Precision::fp32}) {
    work.precision = precision;
    const double limit =
        precision == Precision::fp32 ? 1e-4 : (precision == Precision::fp16 ? 0x1p-9 : 0x1p-7);
    std::set<std::string> seen;
    for (const Operation& operation : work.operations()) {
      if (!name_of(operation.op).starts_with("Conv")) continue;
      const std::string label =
          fmt::format("{} {} {} -> {}", name_of(operation.op), to_string(operation.inputs[0]),
                      to_string(operation.inputs[1]), to_string(operation.outputs[0]));
      if (!seen.insert(label).second) continue;
      const double error = Convolution(operation).sampled_error(*backend);
      fmt::print("{} {:.1e}  {}\n", error <= limit ? "ok:" : "FAULT:", error, label);
      passed &= error <= limit;
    }
  }
  for (const auto& [problem, engine] : backend->engines())
    fmt::print("engine {} for {}\n", engine, problem);
  return passed;
}

bool record_step(const Site& site) {
  const Resnet50Moco work(site);
  const TrainingSettings settings = work.recipe().training;
  const auto backend = site.backend();
  Trainer trainer(settings, *backend);
  Store& store = trainer.store();
  store.initialize(0);
  // At the usual start, rounding to 16 bits changes a ResNet-50's gradient beyond recognition, and
  // would hide any fault. Weaker residual branches, as training leaves them, keep it meaningful.
  for (const Variable& variable : trainer.variables().all()) {
    const bool is_weight =
        variable.region == Region::parameters || variable.region == Region::teacher;
    if (is_weight && variable.name.ends_with("bn3.weight"))
      store.write(variable, Values(variable.type.elements(), 0.1));
  }
  save_state(site.work / "start.safetensors", store, 0, {});
  const StepResult result = trainer.step(0, work.load(photos_for(site)));

  std::vector<TensorToWrite> tensors;
  for (const Variable& variable : trainer.variables().all()) {
    const bool is_view = variable.name == "view.0" || variable.name == "view.1";  // now with colour
    if (!is_view && variable.region != Region::gradients) continue;
    std::vector<std::byte> bytes(variable.type.bytes());
    store.read_bytes(variable, bytes);
    tensors.push_back(entry(variable.name, variable.type, bytes));
  }
  write_safetensors(site.work / "step.safetensors", tensors,
                    {{"loss", fmt::format("{}", result.loss)},
                     {"precision", std::string(name_of(work.precision))},
                     {"groups", std::to_string(settings.batch.count)}});
  fmt::print("one step of {} images on {}, in {}\n", work.batch, backend->description(),
             name_of(work.precision));
  return result.committed;
}

}  // namespace passl::test
