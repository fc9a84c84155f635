#include "tests/gpu_check/images.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <numbers>
#include <thread>

#include <opencv2/imgcodecs.hpp>

#include "core/support/error.h"
#include "core/support/random.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;

constexpr std::array<const char*, kTextures> kNames{"rows", "columns", "checks", "dots"};

/// Returns a texture's value, from -1 to 1, given the waves along the two axes.
float texture(int kind, float across, float down) {
  const std::array values{down, across, across * down, std::min(across, down)};
  return std::clamp(3 * values.at(kind), -1.0F, 1.0F);
}

cv::Mat draw(int kind, Size size, double tint, Random random) {
  const double period = std::min(size.height, size.width) * random.uniform(0.25, 0.5);
  const double slant = random.uniform(-0.3, 0.3);
  const auto along = static_cast<float>(2 * std::numbers::pi / period * std::cos(slant));
  const auto aside = static_cast<float>(2 * std::numbers::pi / period * std::sin(slant));
  const auto phases = std::array{random.uniform(0, 6.3), random.uniform(0, 6.3)};
  cv::Vec3f base = cv::Vec3f::all(static_cast<float>(random.uniform(100, 155)));
  for (int c = 0; c < 3; ++c) base[c] += static_cast<float>(random.uniform(-tint, tint));
  const cv::Vec3f swing = cv::Vec3f::all(static_cast<float>(random.uniform(50, 90)));
  cv::Mat_<cv::Vec3b> image(size.height, size.width);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const float level =
          texture(kind, std::sin(static_cast<float>(along * x + aside * y + phases[0])),
                  std::sin(static_cast<float>(along * y - aside * x + phases[1])));
      // The grain makes a file as large, and as slow to decode, as a photograph's.
      image(y, x) =
          base + swing * level + cv::Vec3f::all(static_cast<float>(random.uniform(-16, 16)));
    }
  }
  return image;
}

}  // namespace

fs::path generate_images(const fs::path& folder, int count, Size size, double tint) {
  if (fs::exists(folder)) return folder;
  const fs::path draft = folder.string() + ".partial";
  for (const char* name : kNames) fs::create_directories(draft / name);
  const int threads = std::clamp<int>(std::thread::hardware_concurrency(), 1, 16);
  const auto write_share = [&](int first) {
    for (int i = first; i < count; i += threads) {
      const fs::path file = draft / kNames.at(i % kTextures) / fmt::format("{:05}.jpg", i);
      const Random random = Random(0).at(folder.filename().string()).at(i);
      if (!cv::imwrite(file, draw(i % kTextures, size, tint, random),
                       {cv::IMWRITE_JPEG_QUALITY, 90}))
        fail("cannot write {}", file.string());
    }
  };
  std::vector<std::future<void>> shares;
  shares.reserve(threads);
  for (int thread = 0; thread < threads; ++thread)
    shares.push_back(std::async(std::launch::async, write_share, thread));
  for (std::future<void>& share : shares) share.get();
  fs::rename(draft, folder);
  return folder;
}

}  // namespace passl::test
