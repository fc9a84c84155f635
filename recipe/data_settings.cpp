#include "recipe/data_settings.h"

#include <algorithm>
#include <cmath>

namespace passl {

int default_loader_threads(int cores) { return std::clamp(cores, 1, 16); }

double usual_unreadable_share(int64_t images) {
  // Whole thousandths keep the number short in config.yaml.
  return std::clamp(std::ceil(5000.0 / static_cast<double>(images)), 50.0, 200.0) / 1000;
}

int64_t most_unreadable(int64_t images, double share) {
  // The margin keeps a product such as 0.29 * 100 from being rounded down to 28.
  return static_cast<int64_t>(share * static_cast<double>(images) + 1e-6);
}

}  // namespace passl
