#pragma once

#include <cstdint>

/// The settings of the kNN classifier. They stand apart from knn.h because they are public.
namespace passl {

struct KnnSettings {
  int64_t neighbours = 0;    // how many vote; 0 chooses a number from the sizes of the classes
  double temperature = 0.1;  // each votes with the weight exp(cosine / temperature)
};

}  // namespace passl
