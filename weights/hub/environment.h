#pragma once

// Reads the environment variables that configure Hugging Face's own client.

#include <filesystem>
#include <initializer_list>
#include <string>

namespace passl::hub {

/// Returns the value of the first of these variables that is set and not empty, or else "".
std::string first_variable(std::initializer_list<const char*> names);

std::filesystem::path cache_root();
bool is_offline();

/// How to talk to the hub.
struct Access {
  std::string endpoint;       // without a final slash
  std::string token;          // empty if there is none
  std::string token_source;   // the variable or file that held the token, for messages
  int metadata_timeout = 10;  // the seconds that a question about a file may take
  int download_timeout = 10;  // the seconds for which a download may stall
};

/// Throws InputError if a variable has an unusable value.
Access access_from_environment();

}  // namespace passl::hub
