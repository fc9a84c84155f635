#pragma once

#include "recipe/passl/translation.h"

/// Translates what both dialects say alike about a run: its length, seed, folder, device and batch.
namespace passl {

/// PASSL's batch sizes are for each rank, and its rates usually assume this many ranks.
constexpr int64_t kUsualRanks = 8;

/// Translates the keys `epochs`, `seed`, `output_dir` and `device` of `section`.
void translate_run(Options& section, Translation& out);

/// `mixing_key` is the key that asks for mixed precision, for the message.
void set_precision(bool is_mixed, const char* mixing_key, Translation& out);

/// The images of one of PASSL's steps.
struct PasslBatch {
  int64_t images;       // over all ranks
  int64_t in_one_pass;  // on one rank, which is what its batch-norm sees
  std::string formula;  // how `images` follows from the recipe's keys
};

/// Sets our batch size and batch-norm groups, and `out.scale.batch`.
void set_batch(const PasslBatch& batch, Translation& out);

/// Translates a sampler's keys `shuffle` and `drop_last`. `usual` is the default of both.
void translate_sampling(Options& sampler, bool usual, Translation& out);

void ignore_loader_keys(Options& loader);

/// Reports that PASSL synchronises this model's batch-norm across its ranks.
void report_synchronised_norm(Translation& out);

}  // namespace passl
