#pragma once

// Fetches a model from the Hugging Face hub, into the cache that the Python client also uses.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace passl::hub {

/// A model on the hub.
struct Reference {
  std::string repository;         // "OWNER/NAME"
  std::string revision = "main";  // a branch, a tag or a whole commit hash
};

/// Returns whether the text starts with "hf:".
bool is_reference(std::string_view text);

/// Reads "hf:OWNER/NAME[@REVISION]". Throws InputError for anything else.
Reference parse_reference(std::string_view text);

/// What a caller may want to know during `fetch`. Any member may be empty, and any may throw.
struct Observer {
  /// Receives the bytes that have arrived of a file of weights, and the seconds that they took. A
  /// resumed download counts only the rest of the file. The last call has `done == total`.
  std::function<void(std::string_view file, int64_t done, int64_t total, double seconds)> progress;
  /// Receives a sentence for the user, such as why a download is being tried again.
  std::function<void(const std::string& sentence)> notice;
  /// Receives the folder once its JSON files are there, before any weights are downloaded, so that
  /// a model that cannot be run is refused early. It may be skipped if the model is in the cache.
  std::function<void(const std::filesystem::path& folder)> check_config;
};

/// The files of a model at one commit.
struct Snapshot {
  /// Holds the weights, and config.json if the repository has it. A model of transformers also
  /// brings its preprocessor_config.json and processor_config.json.
  std::filesystem::path folder;
  /// The first that the repository has of model.safetensors, model.safetensors.index.json,
  /// pytorch_model.bin and pytorch_model.bin.index.json. An index has all its shards beside it.
  std::filesystem::path weights;
  std::string commit;
};

/// Downloads whatever the cache lacks. If the hub cannot be reached, it returns the cached copy.
/// Processes and threads may call it at once, and each file is then downloaded by one of them.
///
/// Throws InputError if the model does not exist, is closed to this user, or is not in the cache
/// in offline mode. Throws std::runtime_error if the network or the disk fails.
Snapshot fetch(const Reference& model, const Observer& observer = {});

}  // namespace passl::hub
